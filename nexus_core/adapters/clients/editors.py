"""The hook payloads of Cursor and VS Code, as their documentation gives them. Their transcripts are not read."""

import json
from collections.abc import Iterator

from nexus_core.adapters.clients import claude, codex
from nexus_core.adapters.clients.observations import Json, Observation, object_at, objects_at, text_at

VSCODE_EDIT_TOOLS = ("create_file", "replace_string_in_file", "insert_edit_into_file", "multi_replace_string_in_file")


def observe_cursor(event: str, payload: Json) -> Iterator[Observation]:
    """Cursor uses its own event names even when it runs hooks from Claude Code's settings."""
    tool, arguments = text_at(payload, "tool_name"), object_at(payload, "tool_input")
    command = text_at(arguments, "command") if tool == "Shell" else ""
    match event[:1].lower() + event[1:]:
        case "sessionStart":
            yield Observation("started")
        case "beforeSubmitPrompt":
            yield Observation("asked", text_at(payload, "prompt"))
        case "afterFileEdit":
            yield Observation("edited", text_at(payload, "file_path"))
        case "postToolUse" if command:
            yield _cursor_command(command, text_at(payload, "tool_output"))
        case "postToolUse" if tool in ("Read", "Write", "Delete"):
            yield Observation("opened" if tool == "Read" else "edited", text_at(arguments, "file_path"))
        case "postToolUseFailure" if command and not payload.get("is_interrupt"):
            if payload.get("failure_type") != "permission_denied":
                yield Observation("failed", command, text_at(payload, "error_message"))
        case "afterAgentResponse":
            yield Observation("said", text_at(payload, "text"))
        case "stop":
            yield Observation("crashed" if payload.get("status") == "error" else "paused")
        case "sessionEnd":
            yield Observation("ended")


def _cursor_command(command: str, output: str) -> Observation:
    try:
        result = json.loads(output)
    except (ValueError, RecursionError):
        result = None
    match result:
        case {"exitCode": 0}:
            return Observation("ran", command)
        case {"exitCode": int(code)}:
            printed = (text_at(result, name) for name in ("output", "stdout", "stderr"))
            return Observation("failed", command, "\n".join([f"Exit code {code}", *printed]))
    return Observation("tried", command)


def observe_vscode(event: str, payload: Json) -> Iterator[Observation]:
    """VS Code has Claude Code's events, with tools of its own."""
    if event != "PostToolUse":
        yield from claude.observe_hook(event, payload)
        return
    tool, arguments = text_at(payload, "tool_name"), object_at(payload, "tool_input")
    if tool == "run_in_terminal" and (command := text_at(arguments, "command")):
        yield Observation("tried", command)
    elif tool == "read_file":
        yield Observation("opened", text_at(arguments, "filePath"))
    elif tool == "apply_patch":
        yield from (Observation("edited", path) for path in codex.patched_files(text_at(arguments, "input")))
    elif tool in VSCODE_EDIT_TOOLS:
        edits = objects_at(arguments, "replacements") or [arguments]
        yield from (Observation("edited", text_at(edit, "filePath")) for edit in edits)
    elif tool == "editFiles" and isinstance(files := arguments.get("files"), list):
        yield from (Observation("edited", path) for path in files if isinstance(path, str))
