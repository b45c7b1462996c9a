"""Codex's hook payloads and session logs."""

import os
from collections.abc import Iterator

from nexus_core.adapters.clients import claude
from nexus_core.adapters.clients.observations import Json, Observation, Transcript, What, content_at, object_at, text_at

_PATCH_HEADINGS = ("*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: ")
_FILE_READERS = {"cat", "sed", "head", "tail", "nl", "Get-Content"}
_LIMIT_HINTS = ("usage_limit", "usage limit", "rate_limit", "rate limit", "429")


def folder() -> str:
    return os.path.expanduser(os.environ.get("CODEX_HOME") or os.path.join("~", ".codex"))


def observe_hook(event: str, payload: Json) -> Iterator[Observation]:
    """Apart from its tools, Codex reports what Claude Code does, under the same names."""
    if event not in ("PreToolUse", "PostToolUse"):
        yield from claude.observe_hook(event, payload)
        return
    tool, command = text_at(payload, "tool_name"), text_at(payload.get("tool_input"), "command")
    if tool == "apply_patch":
        response = text_at(payload, "tool_response")
        refused = response.startswith("Exit code: ") and not response.startswith("Exit code: 0")
        what: What = "edited" if event == "PostToolUse" and not refused else "opened"
        yield from (Observation(what, path) for path in patched_files(command))
    elif tool == "Bash" and command:
        yield from (Observation("opened", path) for path in _files_read(command, text_at(payload, "cwd")))
        if event == "PostToolUse":
            # Only the log has the exit code.
            yield Observation("tried", command)


def patched_files(patch: str) -> list[str]:
    return [line.partition(": ")[2].strip() for line in patch.split("\n") if line.startswith(_PATCH_HEADINGS)]


def _files_read(command: str, cwd: str) -> list[str]:
    """Codex has no tool for reading: it prints files in the shell."""
    words = [word.strip("'\";") for word in command[:2_000].split()]
    if _FILE_READERS.isdisjoint(words):
        return []
    return [word for word in words if os.path.isfile(os.path.join(cwd, word))]


class Log(Transcript):
    def observe(self, line: Json, offset: int) -> Iterator[Observation]:
        # `response_item` lines are raw model traffic, with text that the user never typed.
        payload = object_at(line, "payload")
        match line.get("type"), payload.get("type"):
            case "session_meta", _ if not self.session:
                self.session, self.cwd = text_at(payload, "id"), text_at(payload, "cwd")
                self.branch = text_at(payload.get("git"), "branch")
                self.subagent = "subagent" in object_at(payload, "source")
            case "compacted", _:
                yield Observation("compacted", text_at(payload, "message"))
            case "event_msg", "item_completed":
                yield from _observe_item(object_at(payload, "item"))
            case "event_msg", "user_message":
                yield Observation("asked", text_at(payload, "message"))
            case "event_msg", "agent_message":
                yield Observation("said", text_at(payload, "message"))
            case "event_msg", "task_complete" if error := object_at(payload, "error"):
                limited = any(hint in str(error).lower() for hint in _LIMIT_HINTS)
                yield Observation("crashed", "rate_limit" if limited else text_at(error, "message"))


def _observe_item(item: Json) -> Iterator[Observation]:
    match item.get("type"):
        case "UserMessage":
            yield Observation("asked", content_at(item, "content"))
        case "AgentMessage":
            yield Observation("said", content_at(item, "content"))
        case "FileChange" if item.get("status") == "completed":
            for path, change in object_at(item, "changes").items():
                yield from (Observation("edited", each) for each in (path, text_at(change, "move_path")) if each)
        case "CommandExecution" if isinstance(code := item.get("exit_code"), int) and (command := _command(item)):
            output = f"Exit code {code}\n{text_at(item, 'aggregated_output')}"
            yield Observation("failed", command, output) if code else Observation("ran", command)


def _command(item: Json) -> str:
    """As the model wrote it, without the shell that Codex wraps around it."""
    match item.get("command"):
        case [*_, "-c" | "-lc" | "-Command", str(script)] | str(script):
            return script
        case [*words]:
            return " ".join(map(str, words))
    return ""
