"""Tests that Windows cannot run, where a helper or a fixture is the cause. Others carry a `skipif` of their own."""

import os

import pytest

REASONS = {
    "POSIX signals": (
        "automation/test_machines.py",
        "automation/test_workflows.py::test_cancelling_a_run_and_stop",
        "workspace/test_commands.py::test_output_streams_and_cancelling_ends_the_group",
        "workspace/test_commands.py::test_what_a_command_leaves_running_ends_with_it",
    ),
    "a POSIX shell, or programs that are shell scripts": (
        "automation/test_board.py",
        "clients/",
        "formats/test_freezing.py",
        "interface/test_promise.py",
        "manual/",
        "manual/test_manual.py::test_the_commands_of_a_page_work",
        "workspace/test_commands.py::test_shell_mode_when_the_user_allows_it",
        "workspace/test_commands.py::test_a_time_limit_ends_it",
        "workspace/test_policy.py::test_a_shared_worker_gives_each_job_its_callers_settings",
        "workspace/test_policy.py::test_only_listed_programs_are_proxied",
    ),
    "POSIX permissions or named pipes": (
        "workspace/test_files.py::test_bad_input_names_its_cause_and_changes_nothing",
        "workspace/test_files.py::test_an_overwrite_is_restored_and_so_is_the_restoring",
    ),
}
"""The beginnings of tests' names, below tests/."""


def mark(items):
    for item in items if os.name == "nt" else ():
        for reason, names in REASONS.items():
            if item.nodeid.removeprefix("tests/").startswith(names):
                item.add_marker(pytest.mark.skip(f"It needs {reason}"))
        if "cluster" in getattr(item, "fixturenames", ()):
            item.add_marker(pytest.mark.skip("Its PostgreSQL is reached through a Unix socket"))
