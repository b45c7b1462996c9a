"""Scripted attempts, for tests of runs."""

import sys

from tests.automation.support import until
from tests.support import call, joined

_PRELUDE = """import os, subprocess, sys, time
from pathlib import Path
index = int(os.environ["NEXUS_WORKER_INDEX"])
"""


def script(folder, code, name="attempt"):
    """A command that runs this code with `index` set. It is kept outside the repository."""
    path = folder / f"{name}.py"
    path.write_text(_PRELUDE + code, encoding="utf-8")
    return joined(sys.executable, "-S", path)


def add_task(ctx, title="Net the cherries", **fields):
    return call(ctx, "nexus_create_task", title=title, **fields)["id"]


def card(ctx, id):
    return call(ctx, "nexus_get", ref=f"task:{id}")


def run(ctx, command, task=None, **options):
    """One task's run, to its end."""
    options = {"check": "", "wait": 120} | options
    return call(ctx, "nexus_run_task", task_id=task or add_task(ctx), command=command, **options)


def said(ctx, run, text, attempt=0):
    """An attempt's output, once it has this in it."""

    def output():
        return call(ctx, "nexus_run_output", id=run["id"], attempt=attempt)["output"]

    until(lambda: text in output())
    return output()
