"""Codex's token counts.

Newer versions log a record for each response. Older ones log only running totals, which repeat, can restart, and are
replayed with new times at the top of a fork. A fork also starts from its parent's total, replayed or not.
"""

import os
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import astuple

from nexus_core.adapters.clients.usage import Call, Count, Name, Reader, seconds


class _Usage(Struct):
    input_tokens: Count = 0
    output_tokens: Count = 0
    cached_input_tokens: Count = 0
    cache_write_input_tokens: Count = 0


class _Info(Struct):
    total_token_usage: _Usage | None = None
    last_token_usage: _Usage | None = None


class _Payload(Struct):
    type: str | None = None
    id: Name | None = None
    forked_from_id: Name | None = None
    parent_thread_id: Name | None = None
    cwd: Name | None = None
    model: Name | None = None
    info: _Info | None = None
    response_id: Name | None = None
    usage: _Usage | None = None
    thread_token_usage: _Usage | None = None


class _Line(Struct):
    type: str = ""
    timestamp: str = ""
    payload: _Payload | None = None


class Usage(Reader):
    line = _Line
    types = frozenset(
        ("session_meta", "turn_context", "event_msg", "response_item", "token_usage_record", "compacted", "world_state")
    )

    def calls_in(self, line: _Line) -> Iterator[Call]:
        payload, state = line.payload or _Payload(), self.state
        if line.type == "session_meta" and "session" not in state:
            state |= {"session": payload.id, "cwd": payload.cwd, "began": seconds(line.timestamp)}
            state["parent"] = payload.forked_from_id or payload.parent_thread_id
        elif line.type == "session_meta" and payload.id != state["session"]:
            # A replay starts with the parent's own first line.
            state["parent"] = state["parent"] or payload.id
        elif line.type == "turn_context" and payload.model:
            state["model"] = payload.model
        elif line.type == "token_usage_record" and payload.usage:
            state["has_records"] = True
            yield from self._call(line, payload, payload.thread_token_usage, payload.usage)
        elif payload.type == "token_count" and payload.info and not state.get("has_records"):
            yield from self._call(line, payload, payload.info.total_token_usage, payload.info.last_token_usage)

    def _call(self, line: _Line, payload: _Payload, total: _Usage | None, last: _Usage | None) -> Iterator[Call]:
        state, at = self.state, seconds(line.timestamp)
        before = state.get("total")
        used = list(astuple(last)) if last else None
        if total:
            now = list(astuple(total))
        else:
            now = [old + new for old, new in zip(before or [0] * 4, used or [0] * 4, strict=True)]
        growth = [new - old for new, old in zip(now, before, strict=True)] if before else None
        state["total"] = now
        if growth and min(growth) < 0:
            state["restarts"] = state.get("restarts", 0) + 1
        elif growth and not payload.response_id:
            used = growth
        prompt, output, read, written = used or now
        if not prompt + output:
            return
        session = state.get("session") or os.path.basename(self.path).removesuffix(".jsonl")
        place = f"{state.get('restarts', 0)} {now}"
        yield Call(
            f"{payload.response_id} {used}" if payload.response_id else f"{session} {place}",
            session,
            state.get("cwd") or "",
            payload.model or state.get("model", ""),
            at,
            max(prompt - read - written, 0),
            output,
            read,
            written,
            mark=f"{session} {place}",
            replays=f"{state['parent']} {place}" if state.get("parent") and not payload.response_id else "",
            forked_at=state.get("began", 0),
        )
