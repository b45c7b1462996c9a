import time

import pytest

from nexus_core.setup import demo
from tests.tui.pictures import NOW, matches


@pytest.fixture(autouse=True)
def no_upkeep(home, monkeypatch):
    """On a slow machine it would add lines to the log in the middle of a test."""
    monkeypatch.setenv("NEXUS_UPKEEP", "0")


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    """The demo's home and repository as they are at `NOW`, in UTC. Tests share it, so they only read."""
    if not hasattr(time, "tzset"):
        pytest.skip("The pictures need the time zone set to UTC")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield demo.build(tmp_path_factory.mktemp("demo"), NOW)
    time.tzset()


@pytest.fixture
def looks_right(snap_compare, workspace, monkeypatch):
    """`assert looks_right("7", "full-80x24")`: the keys to press, and one of `LOOKS`."""

    def compare(keys, look):
        kind, size = look.split("-")
        if kind == "monochrome":
            monkeypatch.setenv("NO_COLOR", "1")
        return matches(snap_compare, (None, None) if kind == "empty" else workspace, keys, size)

    return compare
