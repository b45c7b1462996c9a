"""A program that Nexus runs ends with all that it started."""

import subprocess
import sys
import time

import psutil
import pytest

from nexus_core.adapters import programs
from nexus_core.errors import Cancelled, Unavailable

WITH_GRANDCHILD = """
import subprocess, sys, time
print(subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"]).pid, flush=True)
"""


def python(code):
    return [sys.executable, "-c", code]


def ends(pid):
    for _ in range(200):
        try:
            if psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
                return True
        except psutil.NoSuchProcess:
            return True
        time.sleep(0.05)
    return False


def test_input_goes_in_and_both_streams_and_the_exit_code_come_back():
    code = "import sys; sys.stdout.buffer.write(sys.stdin.buffer.read()); sys.stderr.write('oh'); sys.exit(3)"
    text, seen = "Đà Lạt → 東京" * 30_000, []
    done = programs.run(python(code), stdin=text, timeout=30, on_output=seen.append)
    assert (done.exit_code, done.stdout, done.stderr, done.truncated) == (3, text, "oh", False)
    assert len("".join(seen)) == len(text) + 2


def test_long_output_keeps_its_beginning_and_its_end():
    done = programs.run(python("print('a' * 5 + 'x' * 300_000 + 'z' * 5, end='')"), timeout=30, limit=10)
    assert (done.stdout, done.truncated) == ("aaaaa\n[300,000 characters left out]\nzzzzz", True)


def test_a_program_that_takes_too_long_has_no_exit_code():
    assert programs.run(python("import time; time.sleep(60)"), timeout=0.2).exit_code is None


def test_cancelling_ends_a_grandchild(ctx):
    seen = []
    caller = ctx.derive(cancelled=lambda: "\n" in "".join(seen))
    with pytest.raises(Cancelled):
        programs.run(python(WITH_GRANDCHILD + "time.sleep(60)"), timeout=30, check=caller.check, on_output=seen.append)
    assert ends(int("".join(seen)))


def test_what_a_finished_program_left_running_is_ended():
    done = programs.run(python(WITH_GRANDCHILD), timeout=30)
    assert done.exit_code == 0
    assert ends(int(done.stdout))


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no process groups")
def test_a_program_does_not_outlive_a_killed_nexus():
    code = f"""from nexus_core.adapters import programs
programs.run({python(WITH_GRANDCHILD + "time.sleep(60)")!r}, timeout=60,
    on_output=lambda t: print(t, end="", flush=True))"""
    with subprocess.Popen(python(code), stdout=subprocess.PIPE) as nexus:
        grandchild = int(nexus.stdout.readline())
        nexus.kill()
    assert ends(grandchild)


def test_a_missing_program_is_named():
    with pytest.raises(Unavailable, match="no-such-program"):
        programs.run(["no-such-program"], timeout=5)
