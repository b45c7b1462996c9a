"""Claude Code's hook payloads and transcripts. Both formats change, so anything unknown is passed over."""

import json
import os
from collections.abc import Iterator, Mapping
from typing import Any

from nexus_core.adapters.clients.observations import Observation, Report

EDIT_TOOLS = ("Edit", "Write", "MultiEdit", "NotebookEdit")
SHELL_TOOLS = ("Bash", "PowerShell")
TRANSCRIPT_READ_LIMIT = 16 * 2**20
"""How much of a transcript's unread end one hook call looks at."""

_NOT_PROMPTS = ("<command-", "<local-command-", "<task-notification>", "<system-reminder>", "<bash-", "[Request inter")


def read_hook(payload: Mapping[str, Any], environ: Mapping[str, str]) -> Report:
    event = _text(payload, "hook_event_name")
    return Report(
        client="claude",
        event=event,
        session=_text(payload, "session_id"),
        cwd=_text(payload, "cwd"),
        transcript=_text(payload, "transcript_path"),
        pid=environ.get("CLAUDE_PID", ""),
        observations=list(_observe_hook(event, payload)),
    )


def _observe_hook(event: str, payload: Mapping[str, Any]) -> Iterator[Observation]:
    match event:
        case "SessionStart":
            yield Observation("started", _text(payload, "source"))
        case "UserPromptSubmit":
            yield from _observe_prompt(_text(payload, "prompt"))
        case "PostToolUse":
            yield from _observe_tool(_text(payload, "tool_name"), payload.get("tool_input"), None)
        case "PostToolUseFailure" if not payload.get("is_interrupt"):
            yield from _observe_tool(_text(payload, "tool_name"), payload.get("tool_input"), _text(payload, "error"))
        case "Notification" if payload.get("notification_type") in ("permission_prompt", "elicitation_dialog"):
            yield Observation("blocked", _text(payload, "message"))
        case "Stop":
            yield Observation("said", _text(payload, "last_assistant_message"))
            yield Observation("paused")
        case "StopFailure":
            yield Observation("crashed", _text(payload, "error"))
        case "PreCompact":
            yield Observation("compacting")
        case "PostCompact":
            yield Observation("compacted", _summary(_text(payload, "compact_summary")))
        case "SessionEnd":
            yield Observation("ended")


def read_transcript(path: str, offset: int) -> tuple[list[Observation], int]:
    """What happened after a byte offset, and the offset to go on from.

    A half-written last line, and a tool call that still waits for its result, are left for the next read.
    """
    if not os.path.isfile(path):
        return [], offset
    found: list[Observation] = []
    calls: dict[str, tuple[int, Mapping[str, Any]]] = {}
    with open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        offset = file.seek(max(offset if offset <= size else 0, size - TRANSCRIPT_READ_LIMIT))
        for raw in file:
            start, offset = offset, offset + len(raw)
            try:
                line = json.loads(raw)
            except (ValueError, RecursionError):
                offset = offset if raw.endswith(b"\n") else start
                continue
            if isinstance(line, dict):
                found += _observe_line(line, start, calls)
    return found, min([offset, *(start for start, _ in calls.values())])


def _observe_line(
    line: Mapping[str, Any], start: int, calls: dict[str, tuple[int, Mapping[str, Any]]]
) -> Iterator[Observation]:
    # Other types hold copies of messages, and the brief that Nexus itself wrote.
    if line.get("type") not in ("user", "assistant") or line.get("isMeta") or line.get("isSidechain"):
        return
    content = line["message"].get("content") if isinstance(line.get("message"), dict) else None
    blocks = [block for block in content if isinstance(block, dict)] if isinstance(content, list) else []
    text = _plain(content)
    if line.get("isApiErrorMessage"):
        yield Observation("crashed", _text(line, "error"))
    elif line["type"] == "assistant":
        calls.update({_text(block, "id"): (start, block) for block in blocks if block.get("type") == "tool_use"})
        if text and line["message"].get("model") != "<synthetic>":
            yield Observation("said", text)
    elif line.get("isCompactSummary"):
        yield Observation("compacted", _summary(text))
    elif results := [block for block in blocks if block.get("type") == "tool_result"]:
        for result in results:
            _, call = calls.pop(_text(result, "tool_use_id"), (0, {}))
            error = _plain(result.get("content")) if result.get("is_error") else None
            yield from _observe_tool(_text(call, "name"), call.get("input"), error)
    elif "promptSource" in line or "promptId" not in line:
        calls.clear()
        yield from _observe_prompt(text)


def _observe_prompt(text: str) -> Iterator[Observation]:
    if text.strip() and not text.lstrip().startswith(_NOT_PROMPTS):
        yield Observation("asked", text)


def _observe_tool(name: str, arguments: Any, error: str | None) -> Iterator[Observation]:
    if name in SHELL_TOOLS and (command := _text(arguments, "command")):
        yield Observation("ran", command) if error is None else Observation("failed", command, error)
    elif name in EDIT_TOOLS and error is None:
        yield Observation("edited", _text(arguments, "file_path") or _text(arguments, "notebook_path"))


def _summary(text: str) -> str:
    """The summary itself, without the model's working or the client's wrapping."""
    return text.rpartition("<summary>")[2].partition("</summary>")[0].split("Summary:", 1)[-1].strip()


def _plain(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(text for block in content if (text := _text(block, "text")))
    return content if isinstance(content, str) else ""


def _text(source: Any, key: str) -> str:
    value = source.get(key) if isinstance(source, dict) else None
    return value if isinstance(value, str) else ""
