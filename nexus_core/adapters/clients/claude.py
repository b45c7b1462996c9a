"""Claude Code's hook payloads and transcripts."""

import os
from collections.abc import Iterator

from nexus_core.adapters.clients.observations import (
    Json,
    Observation,
    Transcript,
    content_at,
    object_at,
    objects_at,
    text_at,
)

EDIT_TOOLS = ("Edit", "Write", "MultiEdit", "NotebookEdit")
SHELL_TOOLS = ("Bash", "PowerShell")

_NOT_PROMPTS = ("<command-", "<local-command-", "<task-notification>", "<system-reminder>", "<bash-", "[Request inter")
_NOT_FAILURES = ("The user doesn't want to", "[Request inter")


def folder() -> str:
    return os.path.expanduser(os.environ.get("CLAUDE_CONFIG_DIR") or os.path.join("~", ".claude"))


def observe_hook(event: str, payload: Json) -> Iterator[Observation]:
    tool, arguments = text_at(payload, "tool_name"), object_at(payload, "tool_input")
    match event:
        case "SessionStart":
            yield Observation("started", text_at(payload, "source"))
        case "UserPromptSubmit":
            yield from _observe_prompt(text_at(payload, "prompt"))
        case "PreToolUse" if tool in (*EDIT_TOOLS, "Read"):
            yield Observation("opened", _file(arguments))
        case "PostToolUse":
            yield from _observe_tool(tool, arguments, None)
        case "PostToolUseFailure" if not payload.get("is_interrupt"):
            yield from _observe_tool(tool, arguments, text_at(payload, "error"))
        case "Notification" if payload.get("notification_type") in ("permission_prompt", "elicitation_dialog"):
            yield Observation("blocked", text_at(payload, "message"))
        case "Stop":
            yield Observation("said", text_at(payload, "last_assistant_message"))
            yield Observation("paused")
        case "StopFailure":
            yield Observation("crashed", text_at(payload, "error"))
        case "PreCompact":
            yield Observation("compacting")
        case "PostCompact":
            yield Observation("compacted", _summary(text_at(payload, "compact_summary")))
        case "SessionEnd":
            yield Observation("ended")


class Log(Transcript):
    def observe(self, line: Json, offset: int) -> Iterator[Observation]:
        # Other types hold copies of messages, and the brief that Nexus itself wrote.
        if line.get("type") not in ("user", "assistant"):
            return
        if not self.session:
            self.session, self.cwd = text_at(line, "sessionId"), text_at(line, "cwd")
            self.subagent = bool(line.get("isSidechain"))
        if line.get("isMeta") or line.get("isSidechain"):
            return
        self.branch = text_at(line, "gitBranch")
        message = object_at(line, "message")
        blocks, text = objects_at(message, "content"), content_at(message, "content")
        if line.get("isApiErrorMessage"):
            yield Observation("crashed", text_at(line, "error"))
        elif line["type"] == "assistant":
            self.pending |= {text_at(call, "id"): (offset, call) for call in blocks if call.get("type") == "tool_use"}
            if text and message.get("model") != "<synthetic>":
                yield Observation("said", text)
        elif line.get("isCompactSummary"):
            yield Observation("compacted", _summary(text))
        elif results := [block for block in blocks if block.get("type") == "tool_result"]:
            for result in results:
                _, call = self.pending.pop(text_at(result, "tool_use_id"), (0, {}))
                error = content_at(result, "content") if result.get("is_error") else None
                yield from _observe_tool(text_at(call, "name"), object_at(call, "input"), error)
        elif "promptSource" in line or "rowSource" not in line:
            self.pending.clear()
            yield from _observe_prompt(text)


def _observe_prompt(text: str) -> Iterator[Observation]:
    if text.strip() and not text.lstrip().startswith(_NOT_PROMPTS):
        yield Observation("asked", text)


def _observe_tool(name: str, arguments: Json, error: str | None) -> Iterator[Observation]:
    if name in SHELL_TOOLS and (command := text_at(arguments, "command")):
        if error is None:
            yield Observation("tried" if arguments.get("run_in_background") else "ran", command)
        elif not error.startswith(_NOT_FAILURES):
            yield Observation("failed", command, error)
    elif name in (*EDIT_TOOLS, "Read") and error is None:
        yield Observation("opened" if name == "Read" else "edited", _file(arguments))


def _file(arguments: Json) -> str:
    return text_at(arguments, "file_path") or text_at(arguments, "notebook_path")


def _summary(text: str) -> str:
    """The summary itself, without the model's working or the client's wrapping."""
    if "<summary>" in text:
        return text.rpartition("<summary>")[2].partition("</summary>")[0].strip()
    return text.split("Summary:", 1)[-1].strip()
