import asyncio
import json
import os
import shutil
import socket
import sqlite3
import threading
import time
from pathlib import Path

import psutil
import pytest

from nexus_core.errors import Cancelled
from nexus_core.insight.log_export import export_log
from nexus_core.runtime import progress
from nexus_core.setup.clients import setup_client
from nexus_core.transfer.backups import backup
from nexus_core.work.log import log_activity
from nexus_core.work.tasks import create_task
from nexus_tui.shell.jobs import Job
from tests.support import call, git, write
from tests.tui.driver import cockpit

needs_sh = pytest.mark.skipif(os.name == "nt", reason="The program that hangs is a shell script")


class Hang:
    """A program that never ends by itself."""

    def __init__(self, path):
        self.path, self._note = path, Path(f"{path}.pid")
        path.parent.mkdir(exist_ok=True)
        path.write_text(f'#!/bin/sh\nsleep 600 &\necho $! > "{self._note}"\nwait\n', encoding="utf-8")
        path.chmod(0o755)

    async def started(self):
        async with asyncio.timeout(60):
            while not (self._note.exists() and self._note.read_text(encoding="utf-8").strip()):
                await asyncio.sleep(0.02)
        self._process = psutil.Process(int(self._note.read_text(encoding="utf-8")))

    async def ended(self):
        async with asyncio.timeout(30):
            try:
                while self._process.status() != psutil.STATUS_ZOMBIE:
                    await asyncio.sleep(0.02)
            except psutil.NoSuchProcess:
                return


@pytest.fixture
def held_at_first_report(monkeypatch):
    """Keeps quick work at its first report of progress until the test lets it go on."""
    gate, advance = threading.Event(), Job._advance
    monkeypatch.setattr(Job, "_advance", lambda *reached: (advance(*reached), gate.wait(30)))
    return gate


async def test_a_cancelled_purge_keeps_the_memory(ctx, held_at_first_report):
    call(ctx, "nexus_store_memory", content="Quinces ripen late")
    async with cockpit() as user:
        await user.press("9")
        await user.sees("Quinces ripen late")
        await user.press("X")
        await user.sees("Purge memory:1?")
        user.send("tab", "enter")
        await user.sees("Purging memory:1 ^x cancel")
        user.send("ctrl+x")
        await user.sees("cancelling")
        held_at_first_report.set()
        await user.sees("was cancelled")
    assert call(ctx, "nexus_get", ref="memory:1")["content"] == "Quinces ripen late"


async def test_a_download_of_the_model_that_hangs_is_cancelled(ctx, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(60)
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{silent.getsockname()[1]}")
        monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", "600")
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        async with cockpit() as user:
            await user.press("9")
            await user.press("i")
            await user.sees("Index for search by meaning?")
            user.send("tab", "enter")
            request, _ = await asyncio.to_thread(silent.accept)
            with request:
                user.send("ctrl+x")
                await user.sees("Indexing was cancelled")
                request.settimeout(30)
                while request.recv(2**16):  # It ends only if the other side has gone.
                    pass


async def test_on_a_joined_machine_the_cockpit_says_whose_store_it_shows(ctx, monkeypatch, empty_model_server):
    create_task(ctx, title="dig")
    monkeypatch.setenv("NEXUS_URL", empty_model_server.url)
    async with cockpit() as user:
        await user.sees("! not the hub", "this machine's own store", "dig")


@needs_sh
async def test_a_cancelled_commit_ends_its_hook_leaves_no_lock_and_keeps_its_message(ctx, repo):
    create_task(ctx, title="dig")
    write(repo, {"README.md": "pears\n"})
    hook = Hang(repo / ".git/hooks/pre-commit")
    async with cockpit() as user:
        await user.press("3")
        user.send("c", *"Pears", "enter")
        await hook.started()
        user.send("1")
        await user.sees("Backlog", "git commit in orchard ^x cancel")
        await user.press("ctrl+x")
        await user.sees("git commit in orchard was cancelled. Nothing was committed.")
        await hook.ended()
        assert git(repo, "log", "--format=%s") == "Start"
        hook.path.unlink()
        await user.press("3")
        await user.press("c", "enter")
        await user.sees("⊘ orchard git commit", "Committed")
    assert git(repo, "log", "-1", "--format=%s") == "Pears"


@needs_sh
async def test_a_commit_that_was_made_before_the_cancel_is_reported_as_made(ctx, repo):
    create_task(ctx, title="dig")
    write(repo, {"README.md": "pears\n"})
    hook = Hang(repo / ".git/hooks/post-commit")
    async with cockpit() as user:
        await user.press("3")
        user.send("c", *"Pears", "enter")
        await hook.started()
        await user.press("ctrl+x")
        await user.sees(f"Committed {git(repo, 'rev-parse', '--short', 'HEAD')} Pears")
        await hook.ended()


@needs_sh
@pytest.mark.parametrize("key", ["ctrl+x", "q"])
async def test_a_fetch_ends_when_cancelled_and_on_quitting(ctx, repo, tmp_path, key):
    create_task(ctx, title="dig")
    remote = Hang(tmp_path / "upload-pack")
    git(repo, "remote", "add", "origin", str(repo))
    git(repo, "config", "remote.origin.uploadpack", str(remote.path))
    async with cockpit() as user:
        await user.press("3")
        user.send("f")
        await remote.started()
        user.send(key)
        if key != "q":
            await user.sees("git fetch in orchard was cancelled")
    await remote.ended()


@needs_sh
async def test_cancelling_the_doctor_ends_the_hook_that_it_is_trying(ctx, home, tmp_path, monkeypatch):
    which = shutil.which
    monkeypatch.setattr(shutil, "which", lambda name, **more: which(name, **more) if "nexus" in name else None)
    (home / ".claude").mkdir()
    setup_client(ctx, client="claude", apply=True)
    hook, path = Hang(tmp_path / "bin" / "nexus"), home / ".claude" / "settings.json"
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": f"{hook.path} hook"}]}]}
    path.write_text(json.dumps({"hooks": hooks}), encoding="utf-8")
    async with cockpit() as user:
        user.send("ctrl+p", *"doctor", "enter")
        await hook.started()
        await user.sees("Checking claude")
        await user.press("escape")
        await user.sees("Checking the installation was cancelled")
        await hook.ended()


@pytest.mark.parametrize(
    ("keys", "stage"), [(["ctrl+p", *"backup", "enter"], "Copying the store"), (["X", "enter"], "0 of 1")]
)
async def test_a_cancelled_backup_or_export_leaves_no_file(ctx, repo, held_at_first_report, keys, stage):
    log_activity(ctx, message="pears")
    async with cockpit() as user:
        await user.press("7")
        user.send(*keys)
        await user.sees(stage, "esc cancel")
        user.send("escape", "?")
        await user.sees("work.cancel")
        held_at_first_report.set()
        await user.sees("was cancelled", "following")
        assert len(user.app.screen_stack) == 1
    assert not [*Path(ctx.home).glob("backups/*"), *repo.glob("nexus-log*")]


async def test_output_arrives_while_a_job_runs_and_one_of_several_is_chosen_to_cancel():
    def talk(ctx):
        progress.emit("one ")
        progress.emit("two")
        while True:
            ctx.check()
            time.sleep(0.01)

    async with cockpit() as user:
        heard = []
        jobs = [Job(user.app, name, on_output=heard.append) for name in ("Asking", "Building")]
        asking, building = (asyncio.create_task(job.run(talk)) for job in jobs)
        await user.sees("Building +1 ^x cancel")
        await user.press("ctrl+x", *"ask", "enter")
        with pytest.raises(Cancelled, match="Asking was cancelled"):
            await asking
        assert "one two" in "".join(heard) and not building.done()
        await user.press("ctrl+x")
        with pytest.raises(Cancelled):
            await building
        await user.press("ctrl+x")
        await user.sees("nothing to cancel")


def test_a_backup_is_of_one_moment_though_others_write_between_its_steps(ctx):
    with ctx.db.transaction():
        ctx.db.rows("CREATE TABLE ballast AS SELECT zeroblob(10000000) AS bytes")
    steps = []

    def write_meanwhile(stage, done, total):
        if total:
            steps.append(done)
            assert len(steps) < 10
            create_task(ctx, title="late")

    with progress.watching(write_meanwhile):
        copy = sqlite3.connect(backup(ctx)["path"])
    assert len(steps) > 1 and copy.execute("SELECT count(*) FROM tasks").fetchone() == (0,)
    copy.close()


def test_an_empty_log_exports_as_valid_json(ctx):
    assert json.loads(Path(export_log(ctx, path="log.json")["path"]).read_bytes()) == {"items": [], "total": 0}
