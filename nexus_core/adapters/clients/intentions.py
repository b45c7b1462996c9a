"""What a client is about to do, from its pre-tool hook, and how to tell it not to."""

from typing import Any, NamedTuple

from nexus_core.adapters.clients import claude, codex, editors, gemini
from nexus_core.adapters.clients.observations import Json, Report, object_at, objects_at, text_at

_SHELLS = (*claude.SHELL_TOOLS, gemini.SHELL_TOOL, "Shell", "run_in_terminal")
_EDITORS = (*claude.EDIT_TOOLS, *gemini.EDIT_TOOLS, *editors.VSCODE_EDIT_TOOLS, "Delete")


class Intention(NamedTuple):
    command: str
    files: list[str]
    powershell: bool = False


def read(event: str, payload: Json) -> Intention:
    tool, arguments = text_at(payload, "tool_name"), object_at(payload, "tool_input")
    if event.lower() not in ("pretooluse", "beforetool"):
        return Intention("", [])
    if tool in _SHELLS:
        return Intention(text_at(arguments, "command"), [], tool == "PowerShell")
    if tool == "apply_patch":
        return Intention("", list(codex.patched_files(text_at(arguments, "command") or text_at(arguments, "input"))))
    edits = (objects_at(arguments, "replacements") or [arguments]) if tool in _EDITORS else []
    names = ("file_path", "notebook_path", "filePath")
    return Intention("", [path for edit in edits for name in names if (path := text_at(edit, name))])


def refusal(report: Report, reason: str) -> dict[str, Any]:
    """There is no approval to go with it: that would skip the client's own question to the user."""
    if report.client == "cursor":
        return {"permission": "deny", "user_message": reason, "agent_message": reason}
    if report.client == "gemini":
        return {"decision": "deny", "reason": reason}
    decision = {"permissionDecision": "deny", "permissionDecisionReason": reason}
    return {"hookSpecificOutput": {"hookEventName": report.event, **decision}}
