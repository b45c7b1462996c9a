"""Bringing the store's token counts up to date with clients' logs.

Saving a call twice changes nothing. So a scan can be cancelled, repeated or raced by another at any point.
"""

import importlib
import json
import os
import stat
import time
from collections.abc import Collection, Iterable, Mapping
from hashlib import blake2b
from typing import TYPE_CHECKING, Any, BinaryIO

from nexus_core.adapters.clients import usage_logs
from nexus_core.masking import mask
from nexus_core.runtime import progress
from nexus_core.store.database import Database
from nexus_core.store.kinds import Record
from nexus_core.text import one_line

if TYPE_CHECKING:
    from nexus_core.adapters.clients.usage import Call

COUNTS = ("input", "output", "cache_read", "cache_write", "cache_write_1h")
UNNAMED_MODEL = "unknown"
OWN = "nexus"
"""The client under which Nexus's own model calls are counted. It has no logs."""

_BATCH = 10_000
"""Calls in one transaction. It bounds memory, and how long a hook can be kept waiting for the store."""
_SESSIONS_AT_ONCE = 100
_ENDING = 256
_SAVE_CALL = f"""
    INSERT INTO spend_calls (key, session_id, model, at, {", ".join(COUNTS)}, mark, replays, forked_at)
    VALUES ({", ".join("?" * 12)}) ON CONFLICT (key) DO UPDATE SET
        session_id = iif(excluded.output > output OR excluded.at < at, excluded.session_id, session_id),
        at = min(at, excluded.at), {", ".join(f"{name} = max({name}, excluded.{name})" for name in COUNTS)}
    WHERE excluded.at < at OR {" OR ".join(f"excluded.{name} > {name}" for name in COUNTS)}"""
"""Of a call's copies, the fullest has the true counts, and the earliest is the original."""


def scan(db: Database, clients: Iterable[str]) -> Record:
    """Read what is new in the clients' logs, and say how much of them there is and what had to be left out."""
    known = {row["path"]: row for row in db.rows("SELECT * FROM spend_logs")}
    logs, paths, changed, failed = {}, {}, [], 0
    for client in clients:
        for path in usage_logs.of_client(client):
            try:
                facts = os.stat(path)
            except OSError:
                failed += 1
                continue
            key, version = _digest(f"{client} {path}"), f"{facts.st_size} {facts.st_mtime_ns}"
            log = logs[key] = dict(known.get(key) or _unread(key, client))
            paths[key] = path
            if log["version"] != version and stat.S_ISREG(facts.st_mode):
                changed.append((path, log, version, max(facts.st_size - log["position"], 0)))
    batch = _Batch(db)
    done, total = 0, sum(size for *_, size in changed)
    for path, log, version, size in changed:
        progress.tell("Reading logs", done, total)
        done += size
        try:
            with open(path, "rb", buffering=2**18) as file:
                _read(path, file, log, batch)
        except OSError:
            failed += 1
        else:
            batch.logs.append(log | {"version": version})
    batch.save()
    damaged = [paths[key] for key, log in logs.items() if log["unreadable"] or log["unfinished"]]
    return {
        "files": len(logs),
        "files_read": len(changed),
        "unreadable_files": failed,
        "skipped_lines": sum(log["unreadable"] + log["unfinished"] for log in logs.values()),
        "misshapen_logs": [f"{path}: {cause}" for path in damaged if (cause := usage_logs.misshapen(path))],
        "unknown_lines": sum(log["unknown"] for log in logs.values()),
    }


def record(db: Database, agent: str, cwd: str, model: str, at: int, usage: Mapping[str, int]) -> None:
    """Count a call that Nexus made itself. A session has one folder, so an agent has a session in each."""
    from nexus_core.adapters.clients.usage import Call

    batch, session = _Batch(db), f"{agent} #{_digest(cwd) % 2**32:08x}"
    counts = (usage.get(name, 0) for name in COUNTS)
    batch.add(OWN, [Call(os.urandom(16).hex(), session, cwd, model, at, *counts)])  # type: ignore[arg-type]
    batch.save()


def _unread(key: int, client: str) -> Record:
    counters = dict.fromkeys(("position", "ending", "unreadable", "unknown", "unfinished"), 0)
    return {"path": key, "client": client, "version": "", "state": "{}", **counters}


def _read(path: str, file: BinaryIO, log: Record, batch: "_Batch") -> None:
    if log["ending"] != _ending(file, log["position"]):
        # It was rewritten, not added to.
        log |= _unread(log["path"], log["client"])
    # Most scans find nothing new, and never pay for loading the decoder.
    module = importlib.import_module(f"nexus_core.adapters.clients.usage_{log['client']}")
    reader = module.Usage(path, log["position"], json.loads(log["state"]))
    batch.add(log["client"], reader.read(file))
    log["unreadable"] += reader.unreadable
    log["unknown"] += reader.unknown
    log |= {"position": reader.offset, "ending": _ending(file, reader.offset), "unfinished": reader.unfinished}
    log["state"] = json.dumps(reader.state)


def _ending(file: BinaryIO, position: int) -> int:
    start = file.seek(max(position - _ENDING, 0))
    return _digest(file.read(position - start).hex())


def _digest(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(errors="backslashreplace"), digest_size=8).digest(), signed=True)


class _Batch:
    """Calls that wait to be saved, with the logs that are finished once they are."""

    def __init__(self, db: Database) -> None:
        self.logs: list[Record] = []
        self._db = db
        self._calls: list[tuple[str, Call]] = []

    def add(self, client: str, calls: Iterable["Call"]) -> None:
        previous = None
        for call in calls:
            # Most lines repeat the call before them, a moment later.
            if previous and call.key == previous.key and call[5:] == previous[5:]:
                continue
            previous = call
            self._calls.append((client, call))
            if len(self._calls) >= _BATCH:
                self.save()

    def save(self) -> None:
        if not self._calls and not self.logs:
            return
        models = {
            model: one_line(mask(model), 100) or UNNAMED_MODEL for model in {call.model for _, call in self._calls}
        }
        folders = {(client, call.session): call.cwd for client, call in reversed(self._calls)}
        with self._db.transaction():
            ids = {session: self._touch(*session, cwd) for session, cwd in folders.items()}
            self._db.many(
                _SAVE_CALL,
                (
                    (
                        *(_digest(f"{client} {call.key}"), ids[client, call.session], models[call.model], *call[4:10]),
                        *(_digest(call.mark) if call.mark else None, _digest(call.replays) if call.replays else None),
                        call.forked_at,
                    )
                    for client, call in self._calls
                ),
            )
            for log in self.logs:
                names = ", ".join(log), ", ".join(f":{name}" for name in log)
                self._db.rows("INSERT OR REPLACE INTO spend_logs ({}) VALUES ({})".format(*names), log)
        self._calls.clear()
        self.logs.clear()

    def _touch(self, client: str, session: str, cwd: str) -> int:
        values = {"agent": one_line(f"{client}:{session}", 300), "client": client, "cwd": one_line(mask(cwd), 4_096)}
        self._db.rows(
            "INSERT INTO spend_sessions (agent, client, cwd) VALUES (:agent, :client, :cwd)"
            " ON CONFLICT (agent) DO UPDATE SET summed_as = ''",
            values,
        )
        return self._db.value("SELECT id FROM spend_sessions WHERE agent = :agent", values)


def sums(thresholds: Collection[int], where: str) -> str:
    """SQL that adds up the calls that match, in the columns of `spend_days`."""
    bands = "".join(f"WHEN input + cache_read + cache_write > {n:d} THEN {n:d} " for n in sorted(thresholds)[::-1])
    return f"""SELECT session_id, date(at, 'unixepoch', 'localtime') AS day, model,
        CASE {bands} WHEN 1 THEN 0 END AS above, count(*) AS calls, max(at) AS last_at,
        {", ".join(f"sum({name}) AS {name}" for name in COUNTS)}
        FROM spend_calls WHERE {where} AND NOT is_copy GROUP BY 1, 2, 3, 4"""


def add_up(db: Database, thresholds: Collection[int]) -> None:
    """Bring `spend_days` up to date with the calls, the time zone and the price table's thresholds."""
    params: dict[str, Any] = {"way": f"{time.tzname} {time.timezone} {time.altzone} {sorted(thresholds)}"}
    stale = "SELECT id FROM spend_sessions WHERE summed_as != :way"
    if not db.value(stale, params):
        return
    db.rows(
        "UPDATE spend_calls AS c SET is_copy = 1 WHERE replays IS NOT NULL AND NOT is_copy"
        " AND EXISTS (SELECT 1 FROM spend_calls p WHERE p.mark = c.replays AND p.at <= c.forked_at)"
    )
    ids = db.column(stale, params)
    chosen = "IN (SELECT value FROM json_each(:ids))"
    for start in range(0, len(ids), _SESSIONS_AT_ONCE):
        progress.tell("Adding up", start, len(ids))
        params["ids"] = json.dumps(ids[start : start + _SESSIONS_AT_ONCE])
        with db.transaction():
            db.rows(f"DELETE FROM spend_days WHERE session_id {chosen}", params)
            db.rows(f"INSERT INTO spend_days {sums(thresholds, f'session_id {chosen}')}", params)
            db.rows(f"UPDATE spend_sessions SET summed_as = :way WHERE id {chosen}", params)
