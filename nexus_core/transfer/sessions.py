"""Past conversations, from clients' own logs, as the session records that capture would have made of them."""

import os
from functools import partial
from pathlib import Path

from nexus_core.adapters.clients import transcripts, usage_logs
from nexus_core.errors import Invalid
from nexus_core.runtime import progress
from nexus_core.store.kinds import SESSION, Record
from nexus_core.text import count
from nexus_core.transfer.job import Item, Job
from nexus_core.work import recaps, sessions

PATH_OPTIONAL = True


def read(job: Job) -> None:
    read_up_to = dict(map(tuple, job.ctx.db.rows("SELECT transcript, transcript_offset FROM sessions")))
    logs = _logs(job.path)
    if not logs and job.path.samefile(Path.home()):
        for client in transcripts.CLIENTS:
            job.note(usage_logs.folders(client)[0], "no logs were found there; name a folder if yours are elsewhere")
    latest: dict[str, Record] = {}
    for done, (path, clients) in enumerate(logs):
        progress.tell("Reading logs", done, len(logs))
        try:
            if read_up_to.get(path) == os.path.getsize(path) > 0:
                job.tally(SESSION.name, "unchanged")
            elif fields := _recap(job, path, clients):
                # A log that was copied or archived is still one session.
                latest[fields["agent"]] = max(fields, latest.get(fields["agent"], fields), key=_seen)
        except OSError as error:
            job.skip(path, f"it cannot be read: {error.strerror}")
    for fields in sorted(latest.values(), key=_seen):
        if sessions.of_agent(job.ctx, fields["agent"]):
            job.steps.append(partial(_bring_up_to_date, job, fields))
        else:
            project = fields["worktree"] if os.path.isdir(fields["worktree"]) else job.project or fields["worktree"]
            dated = fields | {"status": "stopped", "updated_at": fields["seen_at"]}
            job.add(Item(f"sessions:{fields['agent']}", SESSION, fields["transcript"], dated, project))


def _logs(source: Path) -> list[tuple[str, tuple[str, ...]]]:
    """Each log, with the clients that may have written it."""
    if source.is_file():
        return [(str(source), transcripts.CLIENTS)]
    if source.samefile(Path.home()):
        found = [(path, client) for client in transcripts.CLIENTS for path in usage_logs.of_client(client)]
    else:
        found = [(path, transcripts.client_of(path)) for path in usage_logs.under(str(source))]
        if not found:
            raise Invalid(f"{source} holds no .jsonl logs.", "Leave the path out to read every client's own folder.")
    return [
        (path, (client,)) for path, client in found if Path(path).parent.name != "subagents" and os.path.isfile(path)
    ]


def _recap(job: Job, path: str, clients: tuple[str, ...]) -> Record | None:
    if path.endswith(".json"):
        job.skip(path, "only JSON Lines logs are read, not Gemini CLI's older .json chats")
        return None
    for client in clients:
        recap = recaps.read(path, client)
        if recap.fields:
            break
    if not recap.fields and (cause := usage_logs.misshapen(path)):
        job.skip(path, cause)
        return None
    if recap.skipped_lines:
        job.note(path, f"{count(recap.skipped_lines, 'line')} could not be read as UTF-8 JSON")
    if not recap.fields:
        job.skip(path, "it holds no conversation of its own, or does not say where it ran")
    return recap.fields


def _seen(fields: Record) -> str:
    return fields["seen_at"]


def _bring_up_to_date(job: Job, fields: Record) -> None:
    session, outcome = recaps.save(job.ctx, fields)
    job.tally(SESSION.name, outcome)
    job.projects.add(session["project"])
