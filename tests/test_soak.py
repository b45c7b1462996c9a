"""A short soak, and proof that its check of the store can fail."""

import random
import subprocess
import sys
from pathlib import Path

import pytest

if sys.platform != "linux":
    pytest.skip("The soak needs Linux's locks and mounts.", allow_module_level=True)

from benchmarks.soak import check, disk
from benchmarks.soak.writes import KINDS, Script
from tests.support import call


def test_five_writers_lose_nothing_to_kills_a_full_disk_and_a_read_only_folder():
    command = [sys.executable, "-m", "benchmarks.soak", "--writers", "5", "--kills", "5", "--fills", "1"]
    done = subprocess.run(command, cwd=Path(__file__).parent.parent, capture_output=True, encoding="utf-8")
    assert done.stdout.endswith("\n0 problems\n"), done.stdout + done.stderr
    assert done.stdout.count(" 1 kills") == 5
    if not disk.can_mount():
        pytest.skip("The kills lost nothing, but no disk can be mounted here.")
    assert done.returncode == 0
    assert "A read-only folder" in done.stdout


def test_the_check_notices_each_way_of_losing_a_write(ctx):
    script = Script(0, random.Random(0))
    for kind in (*KINDS, "task", "note"):
        write = script.next((kind,))
        write.outcome, write.reply = "acknowledged", call(ctx, write.tool, **write.arguments)["receipt"]

    def problems():
        return list(check.problems(Path(ctx.home), script.writes))

    assert problems() == []
    library = Path(ctx.home, "library.json")
    for spoil, expected in [
        ("DELETE FROM notes WHERE text LIKE 'w0n1 %'", "w0n1 (nexus_update_task, acknowledged) should be whole"),
        ("DELETE FROM notes WHERE text LIKE 'w0n2 %'", "w0n2 (nexus_add_note, acknowledged) should be whole"),
        ("UPDATE memories SET content = substr(content, 1, 9)", "w0n3 (nexus_store_memory, acknowledged) should be"),
        ("DELETE FROM events WHERE subject = 'decision:1'", "w0n4 (nexus_record_decision, acknowledged) has 0 events"),
        (lambda: library.write_bytes(library.read_bytes().replace(b"w0n5", b"")), "w0n5 (skill_save, acknowledged)"),
        ("DELETE FROM text_index WHERE text_index MATCH 'w0n6'", "w0n6 (nexus_create_task, acknowledged) is not found"),
        (lambda: setattr(script.writes[7], "outcome", "refused"), "w0n7 (nexus_add_note, refused) was stored"),
        (lambda: call(ctx, "nexus_add_note", text="w0n8"), "w0n8 is stored, but nobody wrote it"),
        ("UPDATE text_index_content SET c0 = 'other words'", "the search index is damaged"),
    ]:
        assert not any(problem.startswith(expected) for problem in problems())
        spoil() if callable(spoil) else ctx.db.rows(spoil)
        assert any(problem.startswith(expected) for problem in problems()), problems()
