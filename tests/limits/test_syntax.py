"""Text that the parser takes very long over is given up on, and never holds up a hook."""

import time

import pytest

from nexus_core.adapters import syntax
from nexus_core.knowledge import symbols
from nexus_core.knowledge.anchor_checkout import Checkout, OutOfTime
from nexus_core.workspace.scans.findings import Unscannable
from nexus_core.workspace.scans.injection import injections
from tests.limits.shapes import numbered


def test_a_check_with_a_deadline_gives_no_verdict_on_comments_that_never_end(ctx, repo):
    (repo / "a.cpp").write_text("/* " * 3_900, encoding="utf-8")
    with pytest.raises(OutOfTime):
        Checkout(ctx.place, time.monotonic() + 1).parse("a.cpp")


def test_a_text_that_fails_its_trial_has_no_symbols_and_is_not_scanned(monkeypatch):
    monkeypatch.setattr(syntax, "_in_time", {})
    monkeypatch.setattr(syntax, "_try", lambda *_: False)
    text = numbered("def f@(): pass\n", 3_000)
    assert (symbols.spans(text, "a.py"), symbols.definitions(text, "a.py")) == ([], {})
    with pytest.raises(Unscannable, match="as python takes over 10 s"):
        list(injections("a.py", text))


def test_a_long_file_in_its_own_language_keeps_its_symbols():
    assert len(symbols.spans(numbered("def f@(): return '釉'\n", 3_000), "a.py")) == 3_000


def test_a_minified_file_has_no_outline_but_its_anchors_hold():
    text = numbered("function f@(){return 1}", 3_000)
    assert symbols.spans(text, "a.js") == []
    assert symbols.definitions(text, "a.js")["f2999"].strip() == "{return 1}"
