"""Following an unattended client: its JSON events become readable lines, its use of tokens, and why it stopped."""

import json
import re
from contextlib import suppress
from typing import Any

from nexus_core.text import one_line

OPTIONS = {
    "claude": ("--output-format", "stream-json", "--verbose", "--permission-mode", "acceptEdits"),
    "codex": ("--json", "--sandbox", "workspace-write"),
    "gemini": ("--output-format", "stream-json", "--approval-mode", "auto_edit"),
}
"""Each may edit files in its folder. Whatever else it would ask the user about is refused."""

_LIMITED = re.compile(r"(?i)\b429\b|(usage|rate)[ _]limit|hit your \w* ?limit|quota|resource_exhausted")
_LONGEST_LINE = 20_000_000


class Stream:
    """The formats are the clients' own and may change, so an event that does not fit is passed over."""

    def __init__(self, client: str) -> None:
        self._read = {"claude": self._claude, "codex": self._codex, "gemini": self._gemini}[client]
        self._held = ""
        self.answer = self.error = ""
        self.tokens = 0
        self.cost: float | None = None
        self.resets_at: float | None = None
        self.refused: list[str] = []

    @property
    def is_limited(self) -> bool:
        """Only the client's own error counts. The agent's words and its tools' output may well mention limits."""
        return bool(self.error) and bool(self.resets_at or _LIMITED.search(self.error))

    def feed(self, text: str) -> str:
        """Take any piece of its standard output, and return what there is to show."""
        *lines, rest = (self._held + text).split("\n")
        self._held = rest if len(rest) < _LONGEST_LINE else ""
        return "".join(map(self._line, lines))

    def _line(self, line: str) -> str:
        if not line.startswith("{"):
            return f"{line}\n" if line.strip() else ""
        with suppress(ValueError, RecursionError, LookupError, TypeError, AttributeError, OverflowError):
            return self._read(json.loads(line))
        return ""

    def _claude(self, event: dict[str, Any]) -> str:
        match event:
            case {"type": "system", "subtype": "permission_denied"}:
                self.refused.append(one_line(str(event.get("message") or event["tool_name"])))
                return f"Refused: {self.refused[-1]}\n"
            case {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": int(at)}}:
                self.resets_at = at
            case {"type": "assistant", "message": {"content": list(blocks)}}:
                calls = [_call(block["name"], block["input"]) for block in blocks if block["type"] == "tool_use"]
                return "".join([*(f"{block['text']}\n" for block in blocks if block["type"] == "text"), *calls])
            case {"type": "result"}:
                said = str(event.get("result") or event.get("subtype") or "")
                self.answer, self.error = ("", said) if event.get("is_error") else (said, "")
                self.error += " (429)" * (event.get("api_error_status") == 429 and not _LIMITED.search(said))
                self.tokens = sum(int(used) for name, used in event["usage"].items() if name.endswith("put_tokens"))
                self.cost = float(event["total_cost_usd"])
        return ""

    def _codex(self, event: dict[str, Any]) -> str:
        match event:
            case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
                self.answer = text
                return f"{text}\n"
            case {"type": "item.started", "item": {"type": "command_execution"} as item}:
                return _call("Run", item)
            case {"type": "item.started", "item": {"type": "mcp_tool_call"} as item}:
                return _call(item["tool"], item.get("arguments") or {})
            case {"type": "item.completed", "item": {"type": "file_change", "changes": list(changes)}}:
                return "".join(_call("Edit", change) for change in changes)
            case {"type": "turn.completed", "usage": dict(usage)}:
                self.tokens += int(usage["input_tokens"]) + int(usage["output_tokens"])
            case {"type": "turn.failed", "error": {"message": str(message)}}:
                self.error = message
                return f"{message}\n"
        return ""

    def _gemini(self, event: dict[str, Any]) -> str:
        match event:
            case {"type": "message", "role": "assistant", "content": str(text)}:
                self.answer += text
                return text
            case {"type": "tool_use"}:
                broken, self.answer = "\n" * bool(self.answer), ""
                return broken + _call(event["tool_name"], event["parameters"])
            case {"type": "result"}:
                self.error = str(event.get("error", {}).get("message", ""))
                self.tokens = int(event.get("stats", {}).get("total_tokens", 0))
                return f"\n{self.error}\n" if self.error else "\n"
        return ""


def _call(tool: str, arguments: dict[str, Any]) -> str:
    subject = next((arguments[name] for name in ("command", "file_path", "path", "pattern") if name in arguments), "")
    return f"> {tool} {one_line(str(subject))}".rstrip() + "\n"
