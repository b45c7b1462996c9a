"""Anchors against real git: what marks a decision stale, what must not, and where it is found afterwards."""

import re
import shutil
import subprocess
import sys
from contextlib import suppress

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from nexus_core.errors import Invalid
from nexus_core.knowledge import anchor_checks, anchors
from nexus_core.runtime.context import Context
from tests.support import call, commit, git, nexus, write

LEDGER = '''\
import decimal

RATE = 17


def total(lines, currency='EUR'):
    """Sum in cents."""
    cents = sum(line['cents'] * line['quantity'] for line in lines if line['currency'] == currency and not line['void'])
    return {'cents': cents, 'currency': currency, 'count': len(lines), 'tax': cents * RATE // 100, 'kind': 'invoice'}


class Journal:
    def post(self, entry):
      if entry.amount < 0: raise ValueError('negative amount')
      self.entries.append(entry); self.balance += entry.amount
      return self.balance

    def reverse(self, index):
      original = self.entries[index]
      self.entries.append(original.negated())
      self.balance -= original.amount
'''
REWRITE = """\
from money import Money, Wallet


def total(lines, currency='EUR'):
    wallet = Wallet()
    for item in lines:
        wallet.deposit(Money.parse(item))
    return wallet.convert(currency).rounded()
"""
OLD_TOTAL = LEDGER[LEDGER.index("def total") : LEDGER.index("class Journal")]


@pytest.fixture
def ledger(repo):
    commit(repo, "Add the ledger", {"src/ledger.py": LEDGER})


def decide(ctx, *files, text="Keep money in integer cents"):
    return call(ctx, "nexus_record_decision", decision=text, files=list(files))


def why(ctx, path):
    (item,) = call(ctx, "nexus_why", path=path)["items"]
    return item


def state(ctx, path):
    return why(ctx, path)["anchors"][0]["state"]


@pytest.mark.parametrize("entry", ["src/ledger.py", "src/ledger.py::total"])
@pytest.mark.usefixtures("ledger")
class TestFilesAndSymbols:
    @pytest.mark.parametrize("how", ["committed", "staged", "untracked"])
    def test_it_follows_a_rename(self, ctx, repo, entry, how):
        decide(ctx, entry)
        (repo / "src/ledger.py").rename(repo / "src/books.py")
        if how == "committed":
            commit(repo, "Rename")
        elif how == "staged":
            git(repo, "add", "-A")
        item = why(ctx, "src/books.py")
        assert (item["stale"], item["anchors"][0]["path"]) == (False, "src/books.py")

    def test_it_follows_two_moves_and_then_names_the_rewrite(self, ctx, repo, entry):
        decide(ctx, entry)
        git(repo, "mv", "src", "lib")
        commit(repo, "Move")
        git(repo, "mv", "lib/ledger.py", "books.py")
        commit(repo, "Move again")
        culprit = commit(repo, "Use a wallet", {"books.py": REWRITE})
        commit(repo, "Tidy", {"books.py": REWRITE + "\nVERSION = 2\n"})
        item = why(ctx, "books.py")
        assert item["stale"] is True
        assert f"rewritten in commit {culprit[:10]} (Use a wallet)" in item["stale_reason"]

    def test_a_real_formatter_and_other_line_ends_do_not_mark_it(self, ctx, repo, entry):
        decide(ctx, entry)
        options = ["--isolated", "--no-cache", "--line-length=40", "--config", "format.line-ending='cr-lf'"]
        subprocess.run([sys.executable, "-m", "ruff", "format", *options, "src"], check=True, capture_output=True)
        formatted = (repo / "src/ledger.py").read_bytes()
        assert formatted.count(b"\r\n") > 1.5 * LEDGER.count("\n")
        (repo / "src/ledger.py").write_bytes(b"\xef\xbb\xbf" + formatted)
        commit(repo, "Format")
        assert why(ctx, "src/ledger.py")["stale"] is False

    def test_small_and_unrelated_edits_do_not_mark_it(self, ctx, repo, entry):
        decide(ctx, entry)
        edited = LEDGER.replace("// 100", "// 1000").replace("Sum in cents.", "Adds up every line. " * 30)
        additions = "".join(f"\n\ndef report_{n}(day):\n    return fetch(day, {n})\n" for n in range(40))
        commit(repo, "Edit", {"src/ledger.py": edited + additions, "README.md": "All new"})
        assert why(ctx, "src/ledger.py")["stale"] is False

    def test_a_rewrite_is_uncommitted_then_has_its_commit_and_ends_with_a_revert(self, ctx, repo, entry):
        decide(ctx, entry)
        write(repo, {"src/ledger.py": REWRITE})
        assert why(ctx, "src/ledger.py")["stale_reason"] == f"{entry} was rewritten (uncommitted)"
        culprit = commit(repo, "Use a wallet")
        assert why(ctx, "src/ledger.py")["anchors"][0]["commit"] == culprit
        git(repo, "revert", "--no-edit", "HEAD")
        assert why(ctx, "src/ledger.py")["stale"] is False

    def test_a_deletion_names_its_commit(self, ctx, repo, entry):
        decide(ctx, entry)
        (repo / "src/ledger.py").unlink()
        assert why(ctx, "src/ledger.py")["stale_reason"] == f"{entry} was removed (uncommitted)"
        culprit = commit(repo, "Drop it", {"src/other.py": "print('unrelated')\n"})
        assert f"{entry} was removed in commit {culprit[:10]}" in why(ctx, "src/ledger.py")["stale_reason"]

    def test_a_rebase_changes_nothing_even_once_the_old_commits_are_gone(self, ctx, repo, entry):
        git(repo, "switch", "-c", "feature")
        commit(repo, "Use a wallet", {"src/ledger.py": REWRITE})
        decide(ctx, entry)
        git(repo, "switch", "main")
        commit(repo, "Meanwhile", {"NEWS": "news"})
        git(repo, "rebase", "main", "feature")
        git(repo, "reflog", "expire", "--expire=now", "--all")
        git(repo, "gc", "-q", "--prune=now")
        assert state(ctx, "src/ledger.py") == "fresh"
        culprit = commit(repo, "Back to cents", {"src/ledger.py": LEDGER})
        assert why(ctx, "src/ledger.py")["anchors"][0]["commit"] == culprit

    def test_a_rebased_rewrite_is_named_by_its_new_commit(self, ctx, repo, entry):
        decide(ctx, entry)
        git(repo, "switch", "-c", "feature")
        old = commit(repo, "Use a wallet", {"src/ledger.py": REWRITE})
        assert why(ctx, "src/ledger.py")["anchors"][0]["commit"] == old
        git(repo, "switch", "main")
        assert why(ctx, "src/ledger.py")["stale"] is False
        commit(repo, "Meanwhile", {"NEWS": "news"})
        git(repo, "rebase", "main", "feature")
        assert why(ctx, "src/ledger.py")["anchors"][0]["commit"] == git(repo, "rev-parse", "HEAD") != old

    def test_code_from_another_branch_is_not_stale_until_it_is_squashed_in_and_replaced(self, ctx, repo, entry):
        git(repo, "switch", "-c", "feature")
        commit(repo, "Use a wallet", {"src/ledger.py": REWRITE})
        decide(ctx, entry)
        git(repo, "switch", "main")
        assert (why(ctx, "src/ledger.py")["stale"], state(ctx, "src/ledger.py")) == (False, "elsewhere")
        git(repo, "merge", "--squash", "feature")
        commit(repo, "Squashed")
        git(repo, "branch", "-D", "feature")
        assert state(ctx, "src/ledger.py") == "fresh"
        culprit = commit(repo, "Back to cents", {"src/ledger.py": LEDGER})
        assert why(ctx, "src/ledger.py")["anchors"][0]["commit"] == culprit

    def test_each_worktree_has_its_own_verdict(self, ctx, repo, tmp_path, entry):
        decide(ctx, entry)
        git(repo, "worktree", "add", "-q", tmp_path / "fix")
        commit(tmp_path / "fix", "Use a wallet", {"src/ledger.py": REWRITE})
        assert why(ctx.derive(cwd=str(tmp_path / "fix")), "src/ledger.py")["stale"] is True
        assert why(ctx, "src/ledger.py")["stale"] is False

    def test_confirming_accepts_the_new_code_and_can_be_undone(self, ctx, repo, entry):
        decision = decide(ctx, entry)
        commit(repo, "Use a wallet", {"src/ledger.py": REWRITE})
        assert [item["id"] for item in call(ctx, "nexus_list_stale_decisions")["items"]] == [decision["id"]]
        assert call(ctx, "nexus_confirm_decision", id=decision["id"])["receipt"].startswith("Confirmed decision:1")
        assert anchors.stale_records(ctx) == []
        call(ctx, "nexus_undo")
        assert why(ctx, "src/ledger.py")["stale"] is True


@pytest.mark.usefixtures("ledger")
class TestSymbols:
    def test_only_its_own_code_counts(self, ctx, repo):
        total = decide(ctx, "src/ledger.py#total")
        post = decide(ctx, "src/ledger.py::Journal::post", text="Refuse negative entries")
        whole = decide(ctx, "src/ledger.py", text="One module for bookkeeping")
        commit(repo, "Use a wallet", {"src/ledger.py": LEDGER.replace(OLD_TOTAL, OLD_TOTAL + "\n" * 3)})
        assert anchors.staleness(ctx, [total, post, whole]) == {}
        write(repo, {"src/ledger.py": LEDGER[: LEDGER.index("      if entry")] + "      self.queue.send(entry)\n"})
        assert list(anchors.staleness(ctx, [total, post])) == [post["ref"]]
        assert {item["id"] for item in call(ctx, "nexus_why", path="src/ledger.py::total")["items"]} == {1, 3}

    def test_it_follows_a_move_to_another_file(self, ctx, repo):
        decide(ctx, "src/ledger.py::total")
        commit(repo, "Split", {"src/ledger.py": LEDGER.replace(OLD_TOTAL, ""), "src/sums.py": OLD_TOTAL})
        assert why(ctx, "src/sums.py")["anchors"][0]["entry"] == "src/sums.py::total"

    def test_it_follows_a_new_name_and_confirming_records_that(self, ctx, repo):
        decide(ctx, "src/ledger.py::total")
        commit(repo, "Rename", {"src/ledger.py": LEDGER.replace("def total", "def invoice_sum")})
        assert why(ctx, "src/ledger.py::invoice_sum")["stale"] is False
        assert call(ctx, "nexus_confirm_decision", id=1)["files"] == ["src/ledger.py::invoice_sum"]

    def test_a_call_that_is_left_behind_is_not_the_symbol(self, ctx, repo):
        decide(ctx, "src/ledger.py::total")
        commit(repo, "Drop", {"src/ledger.py": LEDGER.replace(OLD_TOTAL, "print(total([]))\n")})
        assert state(ctx, "src/ledger.py") == "removed"


@pytest.mark.parametrize(
    ("name", "symbol", "template"),
    [
        ("a.ts", "Cart.total", "export class Cart {\n  total(): number { BODY; }\n  other() { OTHER; }\n}\n"),
        ("a.js", "total", "export const total = () => { BODY; };\nfunction other() { OTHER; }\n"),
        ("a.go", "Cart.Total", "package a\nfunc (c *Cart) Total() int { BODY }\nfunc other() { OTHER }\n"),
        ("a.rs", "Cart::total", "impl Cart {\n fn total(&self) { BODY; }\n fn other() { OTHER; }\n}\n"),
        ("a.java", "total", "class Cart {\n int total() { BODY; }\n void other() { OTHER; }\n}\n"),
        ("a.c", "total", "static int *total(int n) { BODY; }\nvoid other() { OTHER; }\n"),
        ("a.cpp", "Cart::total", "int Cart::total(int n) { BODY; }\nvoid other() { OTHER; }\n"),
        ("a.cs", "Total", "class Cart {\n int Total() { BODY; }\n void Other() { OTHER; }\n}\n"),
        ("a.rb", "Cart#total", "class Cart\n def total\n  BODY\n end\n def other\n  OTHER\n end\nend\n"),
        ("a.kt", "total", "fun total() {\n BODY\n}\nfun other() {\n OTHER\n}\n"),
        ("a.php", "total", "<?php\nfunction total() { BODY; }\nfunction other() { OTHER; }\n"),
        ("a.py", "TOTAL", "TOTAL = BODY\nELSE = OTHER\n"),
        ("a.md", "order-total", "# Shop\n## Order total\n\nBODY\n\n## Other\nOTHER\n"),
        ("a.yaml", "total", "total:\n  run: BODY\nother:\n  run: OTHER\n"),
    ],
)
def test_symbols_are_found_in_many_languages(ctx, repo, name, symbol, template):
    def save(body, other):
        write(repo, {name: template.replace("BODY", body).replace("OTHER", other)})

    first, second = "add(price, tax, fee, tip, toll, duty)", "fetch(remote, cache, retry, limit, clock, zone)"
    save(first, first + " + more(a, b, c, d, e, f, g, h, i, j)")
    decide(ctx, f"{name}::{symbol}")
    save(first, second)
    assert state(ctx, name) == "fresh"
    save(second, first)
    assert state(ctx, name) == "rewritten"


def test_a_long_header_does_not_hide_a_rewrite(ctx, repo):
    header = "".join(f"# Clause {n} of the licence says thing {n * 7}.\n" for n in range(80))
    commit(repo, "Add", {"ledger.py": header + LEDGER})
    decide(ctx, "ledger.py")
    commit(repo, "Use a wallet", {"ledger.py": header + REWRITE})
    assert state(ctx, "ledger.py") == "rewritten"


def test_a_twin_that_was_always_there_is_not_a_move(ctx, repo):
    commit(repo, "Add", {"a/ledger.py": LEDGER, "b/ledger.py": LEDGER})
    decide(ctx, "a/ledger.py")
    git(repo, "rm", "-q", "a/ledger.py")
    assert state(ctx, "a/ledger.py") == "removed"


def test_it_stays_with_its_code_when_another_file_takes_the_old_name(ctx, repo, ledger):
    decide(ctx, "src/ledger.py")
    git(repo, "mv", "src/ledger.py", "src/books.py")
    commit(repo, "Rename")
    commit(repo, "Start again", {"src/ledger.py": REWRITE})
    assert why(ctx, "src/books.py")["stale"] is False


@pytest.mark.parametrize("committed", [True, False])
def test_a_folder_covers_its_files_follows_a_move_and_goes_stale_when_emptied(ctx, repo, ledger, committed):
    assert decide(ctx, "src/")["files"] == ["src"]
    assert why(ctx, "src/ledger.py")["stale"] is False
    (repo / "src").rename(repo / "lib")
    if committed:
        commit(repo, "Move")
    assert why(ctx, "lib/ledger.py")["anchors"][0]["path"] == "lib"
    (repo / "lib/ledger.py").unlink()
    (repo / "lib/__pycache__").mkdir()
    assert state(ctx, "src") == "removed"


def test_a_file_that_does_not_exist_yet_is_anchored_at_its_first_commit(ctx, repo):
    decide(ctx, "src/ledger.py")
    assert (why(ctx, "src/ledger.py")["stale"], state(ctx, "src/ledger.py")) == (False, "pending")
    write(repo, {"src/ledger.py": "draft = True\n"})
    assert state(ctx, "src/ledger.py") == "fresh"
    commit(repo, "Add", {"src/ledger.py": LEDGER})
    culprit = commit(repo, "Use a wallet", {"src/ledger.py": REWRITE})
    assert why(ctx, "src/ledger.py")["anchors"][0]["commit"] == culprit
    call(ctx, "nexus_undo")
    assert call(ctx, "nexus_why", path="src/ledger.py")["items"] == []


def test_uncommitted_code_is_anchored_as_it_is_on_disk(ctx, repo, ledger):
    write(repo, {"src/ledger.py": REWRITE})
    decide(ctx, "src/ledger.py")
    git(repo, "stash")
    assert why(ctx, "src/ledger.py")["stale"] is True
    git(repo, "stash", "pop")
    commit(repo, "Use a wallet")
    assert why(ctx, "src/ledger.py")["stale"] is False


def test_a_file_that_only_another_branch_has_is_not_stale(ctx, repo):
    git(repo, "switch", "-c", "feature")
    commit(repo, "Add", {"ledger.py": LEDGER})
    decide(ctx, "ledger.py")
    git(repo, "switch", "main")
    assert state(ctx, "ledger.py") == "elsewhere"
    git(repo, "switch", "feature")
    assert state(ctx, "ledger.py") == "fresh"


def test_outside_git_it_follows_a_move_and_notices_a_rewrite_and_a_deletion(tmp_path):
    folder = tmp_path / "plain"
    write(folder, {"ledger.py": LEDGER})
    with Context(cwd=str(folder)) as ctx:
        decide(ctx, "ledger.py")
        (folder / "lib").mkdir()
        shutil.move(folder / "ledger.py", folder / "lib/books.py")
        assert why(ctx, "lib/books.py")["stale"] is False
        write(folder, {"lib/books.py": REWRITE})
        assert why(ctx, "lib/books.py")["stale_reason"] == "lib/books.py was rewritten"
        (folder / "lib/books.py").unlink()
        assert state(ctx, "ledger.py") == "removed"


@pytest.mark.parametrize(
    "typed", ["ledger.py", "src/ledger.py", "../src/./ledger.py", "src\\ledger.py", "ledger.py:12", "ledger.py#L3-L9"]
)
def test_paths_are_kept_from_the_root_however_they_are_typed(ctx, repo, ledger, typed):
    inside = ctx.derive(cwd=str(repo / "src"))
    assert decide(inside, typed, str(repo / "src/ledger.py"))["files"] == ["src/ledger.py"]
    assert why(inside, typed)["id"] == 1


def test_a_file_outside_the_project_is_never_read(ctx, tmp_path):
    write(tmp_path, {"outside.py": LEDGER})
    decision = decide(ctx, "../outside.py")
    assert anchors.of(ctx, [decision])[0]["fingerprint"] == ""
    assert state(ctx, "../outside.py") == "unchecked"


def test_no_content_is_stored_and_anchors_stay_out_of_search_and_the_log(ctx, repo, ledger):
    decide(ctx, "src/ledger.py")
    why(ctx, "src/ledger.py")
    assert "negative" not in "".join(ctx.db.connection.iterdump())
    assert [hit["kind"] for hit in call(ctx, "nexus_search", query="ledger")["items"]] == ["decision"]
    assert [event["subject"] for event in call(ctx, "nexus_list_events")["items"]] == ["decision:1"]


def test_staleness_survives_edits_deletion_with_undo_and_a_project_merge(ctx, repo, ledger):
    decide(ctx, "src/ledger.py")
    commit(repo, "Use a wallet", {"src/ledger.py": REWRITE})
    call(ctx, "nexus_update_decision", id=1, files=["src/ledger.py", "README.md"])
    call(ctx, "nexus_delete", ref="decision:1")
    assert call(ctx, "nexus_why", path="src/ledger.py")["items"] == []
    call(ctx, "nexus_undo")
    call(ctx, "nexus_create_task", title="Anything", project="grove")
    call(ctx, "nexus_merge_projects", source="orchard", into="grove")
    assert (why(ctx, "src/ledger.py")["stale"], why(ctx, "README.md")["stale"]) == (True, False)


def test_a_project_that_is_only_a_name_is_anchored_where_the_caller_was(ctx, repo, ledger, tmp_path):
    decision = call(ctx, "nexus_record_decision", decision="Cents", files=["src/ledger.py"], project="billing")
    assert anchors.staleness(ctx.derive(cwd=str(tmp_path)), [decision]) == {}
    commit(repo, "Use a wallet", {"src/ledger.py": REWRITE})
    assert why(ctx, "src/ledger.py")["stale"] is True


def test_deprecated_decisions_are_listed_only_on_request(ctx, ledger):
    decide(ctx, "src/ledger.py")
    call(ctx, "nexus_update_decision", id=1, lifecycle="deprecated")
    assert call(ctx, "nexus_why", path="src")["total"] == 0
    assert call(ctx, "nexus_why", path="src", retired=True)["total"] == 1


def test_wrapping_a_call_does_not_turn_its_string_into_a_docstring(ctx, repo):
    query = '"""SELECT id, cents, currency FROM orders WHERE paid AND NOT void ORDER BY day"""'
    write(repo, {"a.py": f"def paid(db):\n    return db.run({query})\n"})
    decide(ctx, "a.py::paid")
    write(repo, {"a.py": f"def paid(db):\n    return db.run(\n        {query}\n    )\n"})
    assert state(ctx, "a.py") == "fresh"


def test_a_cached_verdict_gives_way_when_the_file_or_the_history_changes(ctx, repo, ledger, monkeypatch):
    monkeypatch.setattr(anchor_checks, "_SETTLED_SECONDS", -1)
    decision = decide(ctx, "src/ledger.py")
    assert anchors.staleness(ctx, [decision]) == {}
    revision = ctx.db.revision()
    assert (anchors.staleness(ctx, [decision]), ctx.db.revision()) == ({}, revision)
    write(repo, {"src/ledger.py": REWRITE})
    assert "uncommitted" in anchors.staleness(ctx, [decision], quick=True)["decision:1"]
    (repo / "src/ledger.py").unlink()
    culprit = commit(repo, "Drop it")
    assert culprit[:10] in anchors.staleness(ctx, [decision], quick=True)["decision:1"]
    assert state(ctx, "src/ledger.py") == "removed"
    write(repo, {"books.py": LEDGER})
    assert state(ctx, "books.py") == "fresh"


def test_a_check_that_runs_out_of_time_keeps_the_last_verdict_and_is_done_again(ctx, repo, ledger):
    decision = decide(ctx, "src/ledger.py")
    git(repo, "rm", "-q", "src/ledger.py")
    with Context(timeout=0) as hurried:
        assert anchors.staleness(hurried, [decision], quick=True) == {}
    assert state(ctx, "src/ledger.py") == "removed"


def test_checking_does_not_wait_for_another_writer(ctx, repo, ledger):
    decide(ctx, "src/ledger.py")
    write(repo, {"src/ledger.py": REWRITE})
    with Context() as other, other.db.transaction():
        assert why(ctx, "src/ledger.py")["stale"] is True


@settings(max_examples=40)
@given(
    st.lists(
        st.sampled_from(["file:", "//", "[", "::", "#", "..", "/", "\\", "~", "-", "*", "é", "\0", "src", "C:"]),
        min_size=1,
        max_size=5,
    )
)
@example(["file:", "//", "["])
def test_any_path_is_either_refused_clearly_or_found_again(ctx, parts):
    path = "".join(parts)
    with suppress(Invalid):
        decision = decide(ctx, path, text=f"Number {ctx.db.revision()}")
        assert decision["id"] in [item["id"] for item in call(ctx, "nexus_why", path=path, limit=100)["items"]]


def test_a_stale_decision_is_still_stale_after_an_export_into_another_home(ctx, repo, ledger, tmp_path):
    decide(ctx, "src/ledger.py::total")
    culprit = commit(repo, "Use a wallet", {"src/ledger.py": REWRITE})
    nexus("export", tmp_path / "all.json")
    nexus("import", "nexus", tmp_path / "all.json", env={"NEXUS_HOME": str(tmp_path / "second")})
    with Context(home=str(tmp_path / "second")) as second:
        assert why(second, "src/ledger.py")["anchors"][0]["commit"] == culprit


def test_the_receipt_warns_of_entries_that_lead_nowhere(ctx, ledger, tmp_path):
    assert "warning" not in decide(ctx, "src", "src/ledger.py::total")["receipt"]
    receipt = decide(ctx, "nope.py", "src/ledger.py::totl", str(tmp_path / "far.py"), text="Round down")["receipt"]
    assert re.search("nope.py. does not exist yet; .src/ledger.py. has no .totl. yet; .* outside the project", receipt)
    assert "does not exist" in call(ctx, "nexus_store_memory", content="Slow", files=["nope.py"])["receipt"]
    assert "does not exist" in call(ctx, "nexus_update_decision", id=1, files=["gone.py"])["receipt"]


def test_a_pattern_is_refused_but_brackets_are_a_name(ctx, ledger):
    for attempt in (lambda: decide(ctx, "src/*.py"), lambda: why(ctx, "src/**")):
        with pytest.raises(Invalid, match="patterns are not supported"):
            attempt()
    assert decide(ctx, "app/[id].tsx")["id"] == 1


SUMS = {
    "a.py": "def total(xs):\n    # é\n    AA = 0\n    for BB in xs:\n        AA += BB.CC * BB.DD\n    return AA\n",
    "a.ts": "const total = (xs) => { let AA = 0; for (const BB of xs) AA += BB.CC * BB.DD; return AA }",
    "a.go": "package a\nfunc total(xs []X) int { AA := 0; for _, BB := range xs { AA += BB.CC * BB.DD }; return AA }",
    "a.rs": "fn total(xs: Xs) -> i32 { let mut AA = 0; for BB in xs { AA += BB.CC * BB.DD; } AA }",
}


@pytest.mark.parametrize("name", SUMS)
def test_renaming_locals_is_no_rewrite_but_reading_other_fields_too_is(ctx, repo, name):
    write(repo, {name: SUMS[name]})
    decide(ctx, f"{name}::total")
    renamed = SUMS[name].replace("AA", "cents").replace("BB", "line")
    commit(repo, "Rename", {name: renamed})
    assert state(ctx, name) == "fresh"
    commit(repo, "Change", {name: renamed.replace("CC", "cents").replace("DD", "line")})
    assert state(ctx, name) == "rewritten"


def test_why_says_stale_once_and_counts_what_it_leaves_out(ctx, repo, ledger):
    call(ctx, "nexus_store_memory", content="Totals are in cents", files=["src/ledger.py"])
    commit(repo, "Rewrite", {"src/ledger.py": REWRITE})
    assert nexus("why", "src/ledger.py").stdout.count("STALE") == 1
    call(ctx, "nexus_supersede_memory", id=1, content="Totals are Money")
    assert "Left out: 1 deprecated or superseded record." in nexus("why", "src/ledger.py").stdout
    assert "memory:1" in nexus("why", "src/ledger.py", "--retired").stdout
