"""Telling which client sent a hook payload, and answering in its format.

The command is the same for all of them, since some run each other's hooks and Codex distrusts a changed one.
"""

import importlib
import os
from collections.abc import Mapping
from typing import Any

from nexus_core.adapters.clients.observations import Json, Report, text_at

EDITORS = ("cursor", "vscode")

_OBSERVERS = {
    "claude": ("claude", "observe_hook"),
    "codex": ("codex", "observe_hook"),
    "gemini": ("gemini", "observe_hook"),
    "cursor": ("editors", "observe_cursor"),
    "vscode": ("editors", "observe_vscode"),
}
_GEMINI_EVENTS = ("BeforeAgent", "AfterAgent", "BeforeTool", "AfterTool", "PreCompress")
_TAKE_CONTEXT = (
    *("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure"),
    *("BeforeAgent", "AfterTool", "sessionStart", "postToolUse"),
)


def read(payload: Json, environ: Mapping[str, str]) -> Report:
    event = text_at(payload, "hook_event_name") or text_at(payload, "hookEventName")
    session = text_at(payload, "conversation_id") or text_at(payload, "session_id") or text_at(payload, "sessionId")
    client = _client(payload, event, session, environ)
    module, function = _OBSERVERS[client]
    observe = getattr(importlib.import_module(f"{__package__}.{module}"), function)
    return Report(
        client=client,
        event=event,
        session=session[:200],
        cwd=text_at(payload, "cwd") or _first_root(payload),
        transcript=text_at(payload, "transcript_path"),
        observations=list(observe(event, payload)),
        pid=environ.get("CLAUDE_PID", "") if client == "claude" else "",
        subagent="agent_id" in payload,
    )


def takes_context(report: Report) -> bool:
    """Whether an answer reaches the model without starting another turn, as one to Stop would."""
    return report.event in _TAKE_CONTEXT and (report.client, report.event) != ("vscode", "UserPromptSubmit")


def answer(report: Report, context: str) -> dict[str, Any]:
    """Nothing may be added to this: one unknown key makes Codex drop the context."""
    if report.client == "cursor":
        return {"additional_context": context}
    return {"hookSpecificOutput": {"hookEventName": report.event, "additionalContext": context}}


def _client(payload: Json, event: str, session: str, environ: Mapping[str, str]) -> str:
    """One client can start another, which inherits its variables. So one counts only if it names this session."""
    if "cursor_version" in payload or "conversation_id" in payload:
        return "cursor"
    if "prompt_id" in payload or environ.get("CLAUDE_CODE_SESSION_ID") == session:
        return "claude"
    transcript = os.path.basename(text_at(payload, "transcript_path").replace("\\", "/"))
    if "turn_id" in payload or transcript.startswith("rollout-"):
        return "codex"
    if event in _GEMINI_EVENTS or environ.get("GEMINI_SESSION_ID") == session:
        return "gemini"
    if "timestamp" in payload:
        shared = event in ("SessionStart", "SessionEnd", "Notification")
        return "gemini" if shared and payload.get("source") != "new" else "vscode"
    # Codex keeps no log of an ephemeral session, and says so with a null.
    return "codex" if payload.get("transcript_path", "") is None else "claude"


def _first_root(payload: Json) -> str:
    match payload.get("workspace_roots"):
        case [str(root), *_]:
            # Cursor on Windows writes /c:/work.
            return root[1:] if root[:1] == "/" and root[2:3] == ":" else root
    return ""
