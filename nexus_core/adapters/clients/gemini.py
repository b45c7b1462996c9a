"""Gemini CLI's hook payloads and chat logs."""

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

EDIT_TOOLS = ("write_file", "replace")
READ_TOOL, SHELL_TOOL = "read_file", "run_shell_command"

_LIMIT_HINTS = ("429", "resource_exhausted", "quota", "usage limit")
_WRAPPING = ("<untrusted_context>", "</untrusted_context>", "Process Group PGID: ")


def folder() -> str:
    return os.path.expanduser(os.path.join(os.environ.get("GEMINI_CLI_HOME") or "~", ".gemini"))


def observe_hook(event: str, payload: Json) -> Iterator[Observation]:
    """PreCompress is passed over: it fires before every request, whether or not anything is compressed."""
    tool, arguments = text_at(payload, "tool_name"), object_at(payload, "tool_input")
    match event:
        case "SessionStart":
            yield Observation("started", text_at(payload, "source"))
        case "BeforeAgent":
            yield from _observe_prompt(text_at(payload, "prompt"))
        case "BeforeTool" if tool in (*EDIT_TOOLS, READ_TOOL):
            yield Observation("opened", text_at(arguments, "file_path"))
        case "AfterTool":
            response = object_at(payload, "tool_response")
            yield from _observe_tool(tool, arguments, content_at(response, "llmContent"), bool(response.get("error")))
        case "Notification" if payload.get("notification_type") == "ToolPermission":
            yield Observation("blocked", text_at(payload, "message"))
        case "AfterAgent":
            if (answer := text_at(payload, "prompt_response")) != "[no response text]":
                yield Observation("said", answer)
            yield Observation("paused")
        case "SessionEnd":
            yield Observation("ended")


class Log(Transcript):
    """A message is written again whenever one of its tool calls moves on. The log does not name its folder."""

    def observe(self, line: Json, offset: int) -> Iterator[Observation]:
        text = content_at(line, "content")
        match line.get("type"):
            case None if not self.session:
                self.session, self.subagent = text_at(line, "sessionId"), line.get("kind") == "subagent"
            case "user":
                yield from _observe_prompt(text)
            case "error" if any(hint in text.lower() for hint in _LIMIT_HINTS):
                yield Observation("crashed", "rate_limit")
            case "gemini":
                yield Observation("said", text)
                for call in objects_at(line, "toolCalls"):
                    if call.get("status") in ("success", "error"):
                        failed = call["status"] == "error"
                        yield from _observe_tool(text_at(call, "name"), object_at(call, "args"), _output(call), failed)


def project_folder(log: str) -> str:
    try:
        with open(os.path.join(os.path.dirname(os.path.dirname(log)), ".project_root"), encoding="utf-8-sig") as file:
            return file.readline(4_096).strip()
    except (OSError, ValueError):
        return ""


def _output(call: Json) -> str:
    responses = (object_at(part.get("functionResponse"), "response") for part in objects_at(call, "result"))
    return "\n".join(text_at(response, "output") or text_at(response, "error") for response in responses)


def _observe_prompt(text: str) -> Iterator[Observation]:
    """What hooks add, the brief included, is glued to the prompt."""
    before, *pieces = text.split("<hook_context>")
    text = (before + "".join(piece.partition("</hook_context>")[2] for piece in pieces)).strip()
    if text and not text.startswith("<session_context>"):
        yield Observation("asked", text)


def _observe_tool(name: str, arguments: Json, output: str, failed: bool) -> Iterator[Observation]:
    if name == SHELL_TOOL and (command := text_at(arguments, "command")):
        lines = [line for line in output[-20_000:].splitlines() if not line.startswith(_WRAPPING)]
        # A command that exits with an error still counts as a successful call. Its code follows its output.
        codes = [line for line in lines[-3:] if line.startswith("Exit Code: ") and line != "Exit Code: 0"]
        if failed or codes:
            rest = [line.removeprefix("Output: ") for line in lines if line not in codes]
            yield Observation("failed", command, "\n".join(codes + rest))
        else:
            yield Observation("tried" if arguments.get("is_background") else "ran", command)
    elif name in (*EDIT_TOOLS, READ_TOOL) and not failed:
        yield Observation("opened" if name == READ_TOOL else "edited", text_at(arguments, "file_path"))
