"""Freezes today's format: `python -m pytest -n0 tests/formats/freeze.py`, on Linux or macOS.

The suite does not collect this file. It runs under pytest for the scratch home and the mocks of outside services.
"""

import json
import os
import re
import sys
from pathlib import Path

from nexus_core import clock
from nexus_core.runtime.context import Context
from tests.formats import frozen, story

_LEFT_OUT = re.compile(r"(lock|-wal|-shm|\.log|\.silent)$|^home/(cache|locks|worktrees|jobs/workers)/")
"""What may be deleted at any time, and worktrees, whose format is git's."""


def test_freeze(repo, home, tmp_path, models, services, workers, monkeypatch):
    target, nexus_home = frozen.todays(), home / ".nexus"
    assert not target.exists(), f"{target.name} is frozen already. Only if it was never released, delete it first."
    # A job keeps some of its caller's variables.
    for name, value in list(os.environ.items()):
        if value.startswith("/") and not value.startswith(str(tmp_path)):
            monkeypatch.delenv(name)
    monkeypatch.setenv("PATH", os.defpath)
    with Context() as ctx:
        secrets, hub = story.tell(ctx, tmp_path, models, monkeypatch)
    workers.stop_all()

    files = {"export.json": (tmp_path / "export.json").read_text(encoding="utf-8")}
    for file in sorted(filter(Path.is_file, nexus_home.rglob("*"))):
        name = f"home/{file.relative_to(nexus_home).as_posix()}"
        if _LEFT_OUT.search(name):
            continue
        if file.suffix == ".db":
            files[f"{name}.sql"] = frozen.dump(file)
        else:
            files[name] = file.read_text(encoding="utf-8")
    facts = {"at": clock.stamp(clock.system_clock()), "made_up": secrets, "migrations": frozen.migrations()}
    files["facts.json"] = json.dumps(facts, indent=2) + "\n"

    empty = [name for name, (_, rows) in frozen.rows(nexus_home / "nexus.db").items() if not rows]
    assert not empty, f"Have tests/formats/story.py put something in {', '.join(empty)}."
    for name, text in files.items():
        files[name] = text.replace(str(tmp_path.resolve()), frozen.PLACE).replace(hub, "hub.example.invalid")
        local = set(re.findall(r"(?<![\w/.])/(?:tmp|private|var|root|home|Users|work|opt|etc)/[\w./-]*", files[name]))
        assert local <= {"/home/dev/orchard"}, f"{name} holds paths of this machine."
        assert tmp_path.parent.name not in files[name] and sys.prefix not in files[name], name
    for name, text in files.items():
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (target / name).write_text(text, encoding="utf-8", newline="\n")
