"""Clients' logs for tests: the trimmed captures in `logs/`, and lines made to order."""

import json
import shutil
from pathlib import Path

CAPTURES = Path(__file__).parent / "logs"
NOON = "2026-03-14T12:00:00.000Z"


def install_captures(home):
    for client in ("claude", "codex", "gemini"):
        shutil.copytree(CAPTURES / client, home / f".{client}")


def append(path, *lines):
    """Objects become JSON lines, and bytes go in as they are."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "ab") as file:
        file.writelines(line if isinstance(line, bytes) else json.dumps(line).encode() + b"\n" for line in lines)
    return path


def claude_log(home, session="wren"):
    return home / ".claude" / "projects" / "orchard" / f"{session}.jsonl"


def claude_prompt(text, session="wren", at=NOON, cwd="/home/dev/orchard"):
    message = {"role": "user", "content": text}
    return {"type": "user", "message": message, "sessionId": session, "timestamp": at, "cwd": str(cwd)}


def claude_reply(id, output, session="wren", at=NOON, model="claude-opus-5-6", cwd="/home/dev/orchard", **usage):
    message = {"id": id, "model": model, "content": [], "usage": {"output_tokens": output, **usage}}
    line = {"type": "assistant", "message": message, "requestId": f"req-{id}"}
    return line | {"sessionId": session, "timestamp": at, "cwd": str(cwd)}


def codex_log(home, session, folder="sessions"):
    return home / ".codex" / folder / f"rollout-{session}.jsonl"


def codex_start(session, at=NOON, **more):
    return {"timestamp": at, "type": "session_meta", "payload": {"id": session, "cwd": "/home/dev/orchard", **more}}


def codex_count(total, last, at=NOON):
    info = {"total_token_usage": {"input_tokens": total}, "last_token_usage": {"input_tokens": last}}
    return {"timestamp": at, "type": "event_msg", "payload": {"type": "token_count", "info": info}}


def codex_record(id, total, last, at=NOON):
    payload = {"response_id": id, "usage": {"input_tokens": last}, "thread_token_usage": {"input_tokens": total}}
    return {"timestamp": at, "type": "token_usage_record", "payload": payload}
