import os
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nexus_core.errors import Cancelled, Forbidden, Invalid, StoreError
from nexus_core.runtime.context import Context
from nexus_core.text import size
from nexus_core.workspace.reading import entries, index, listing, tokens, words
from nexus_core.workspace.reading.plan import optimize_tokens
from tests.support import call, commit, files_holding, git, hook, nexus, nexus_json, write

FILLER = "".join(f"def step_{n}(basket):\n    total = basket.weigh({n})\n    return total\n\n\n" for n in range(150))
RETRY = "    def retry_invoice(self, invoice):\n        return invoice.attempts + 1\n"
LEDGER = f"{FILLER}class Ledger:\n{RETRY}"
PROJECT = {
    "shop/__init__.py": "",
    "shop/ledger.py": LEDGER,
    "shop/mail.py": "def send_letter(address):\n    return address\n",
    "shop/cart.py": "from .ledger import Ledger\n\n\ndef checkout(invoice):\n    return Ledger()\n",
    "tests/test_ledger.py": "from shop.ledger import Ledger\n\n\ndef test_it():\n    Ledger().retry_invoice(1)\n",
    "docs/billing.md": "# Invoices\n\nWe retry an invoice. Each invoice has one retry.\n",
}


@pytest.fixture
def shop(repo):
    commit(repo, "Add the shop", PROJECT)
    return repo


@pytest.fixture
def wren(ctx):
    return ctx.derive(actor="claude:wren")


def plan(ctx, task="retry the invoice", **arguments):
    return call(ctx, "nexus_optimize_tokens", task=task, **arguments)


def planned(ctx, task, **arguments):
    return [item["path"] for item in plan(ctx, task, **arguments)["items"]]


def only(ctx, path, **arguments):
    [item] = plan(ctx, files=[path], **{"budget": 9_000} | arguments)["items"]
    return item


def test_the_code_leads_its_tests_and_manual_and_strangers_stay_out(ctx, shop):
    found = planned(ctx, "Retrying invoices is broken")
    assert found[0] == "shop/ledger.py"
    assert {"docs/billing.md", "tests/test_ledger.py"} < set(found) and "shop/mail.py" not in found
    assert planned(ctx, "correct the docs on retrying invoices").index("docs/billing.md") < found.index(
        "docs/billing.md"
    )
    assert planned(ctx, "retry the invoice in mail.py:2")[0] == "shop/mail.py"
    assert "No file matches" in optimize_tokens.text(plan(ctx, "zeppelin"))


def test_imports_history_and_subjects_bring_in_files_that_lack_the_words(ctx, repo):
    write(repo, {"kiln.py": "import probe\n\nglaze = 1\n", "probe.py": "x = 1\n", "idle.py": "y = 1\n"})
    commit(repo, "Begin", {f"other_{n}.py": "" for n in range(20)})
    for n in range(2):
        commit(repo, "Tidy", {"kiln.py": f"import probe\n\nglaze = {n + 2}\n", "cones.py": f"z = {n}\n"})
    commit(repo, "Stop the flicker", {"idle.py": "y = 2\n"})
    reasons = {item["path"]: item["why"] for item in plan(ctx, "glaze")["items"]}
    assert (reasons["probe.py"], reasons["cones.py"]) == ("imported by kiln.py", "changes with kiln.py")
    assert planned(ctx, "it flickers again") == ["idle.py"]


def test_a_file_comes_whole_or_in_ranges_or_as_an_outline(ctx, shop):
    assert only(ctx, "shop/ledger.py")["content"] == LEDGER
    result = plan(ctx, files=["shop/ledger.py"], budget=400)
    [item] = result["items"]
    assert item["mode"] == "ranges"
    assert item["content"] == f"@@ 751-753\nclass Ledger:\n{RETRY.rstrip()}"
    assert result["saved_tokens"] == tokens.estimate(LEDGER) - result["tokens"] > 2_000
    [item] = plan(ctx, "zeppelin", files=["shop/ledger.py"], budget=400)["items"]
    assert item["mode"] == "outline" and item["content"].startswith("1: def step_0(basket):\n6: def step_1(basket):")


def test_a_word_that_fills_the_file_does_not_choose_its_ranges(ctx, repo):
    write(repo, {"ledger.py": FILLER.replace("weigh(99)", "weigh(overflow)"), "a.py": "other = 1\n"})
    [item] = plan(ctx, "step overflow", files=["ledger.py"], budget=600)["items"]
    assert item["ranges"] == [[496, 498]]


def test_no_budget_is_ever_exceeded(ctx, wren, shop):
    write(shop, {"wide.py": "invoice = '" + "请求" * 900 + "'\n" + "retry = 1\n" * 30, "d/" * 60 + "invoice.py": "1\n"})

    @settings(max_examples=25)
    @given(st.integers(1, 600) | st.integers(1, 6_000), st.sampled_from([None, ["."], [*PROJECT, "gone.py"]]))
    def check(budget, files):
        for caller in (ctx, wren):
            result = plan(caller, "retry invoice basket", budget=budget, files=files)
            assert result["tokens"] == sum(item["tokens"] for item in result["items"]) <= budget
            assert not result["items"] or tokens.estimate(optimize_tokens.text(result)) <= budget

    check()


def test_an_agent_gets_no_more_than_its_client_shows(ctx, wren, repo):
    write(repo, {f"basket_{n}.py": FILLER for n in range(8)})
    assert plan(ctx, "basket", budget=50_000)["tokens"] > 20_000
    result = plan(wren, "basket", budget=50_000)
    assert optimize_tokens.text(result) == optimize_tokens.text(result, limit=10**9)
    assert size(optimize_tokens.text(result)) > 25_000


def test_without_a_budget_it_follows_the_task_and_the_fuel(ctx, wren, shop):
    write(shop, {f"basket_{n}.py": FILLER for n in range(4)})
    narrow, broad = plan(wren, "send_letter")["budget"], plan(wren, "basket")["budget"]
    assert narrow < broad
    nexus("usage", "20", "80", "--client", "claude")
    low = plan(wren, "basket")
    assert low["budget"] == int(broad * 0.4) and "20% fuel" in low["budget_basis"]


def test_an_agent_is_sent_only_what_changed(ctx, wren, shop):
    assert only(wren, "shop/ledger.py")["mode"] == "full"
    again = only(wren, "shop/ledger.py")
    assert (again["mode"], again["content"]) == ("unchanged", "")
    write(shop, {"shop/ledger.py": "import math\n" + LEDGER.replace("weigh(70)", "weigh(-70)")})
    changed = only(wren, "shop/ledger.py")
    assert (changed["mode"], changed["ranges"]) == ("changes", [[1, 3], [351, 355]])
    assert "weigh(-70)" in changed["content"]
    assert only(wren, "shop/ledger.py")["mode"] == "unchanged"
    assert only(wren, "shop/ledger.py", fresh=True)["mode"] == "full"
    others = (ctx.derive(actor="claude:otter"), ctx, ctx)
    assert [only(other, "shop/ledger.py")["mode"] for other in others] == ["full"] * 3


def test_lines_that_were_never_sent_do_not_count_as_had(wren, shop):
    assert only(wren, "shop/ledger.py", budget=400)["ranges"] == [[751, 753]]
    rest = only(wren, "shop/ledger.py")
    assert (rest["mode"], rest["ranges"]) == ("more", [[1, 750]])


def test_after_any_edit_the_agent_has_every_line_of_the_file(wren, repo):
    @settings(max_examples=20)
    @given(st.integers(0, 59), st.integers(0, 9), st.integers(0, 4))
    def check(at, removed, added):
        old = [f"invoice_{n} = {n}" for n in range(60)]
        new = old[:at] + [f"retry_{n} = 0" for n in range(added)] + old[at + removed :]
        write(repo, {"a.py": "\n".join(old)})
        only(wren, "a.py", fresh=True)
        write(repo, {"a.py": "\n".join(new)})
        item = only(wren, "a.py")
        assert (item["mode"] == "unchanged") == (old == new)
        assert set(new) - set(old) <= set(item["content"].split("\n")) and item["content"].count("\n") < 10

    check()


def test_files_are_sent_again_after_a_compaction_or_a_while(wren, shop, clock):
    hook("SessionStart", source="startup")
    only(wren, "shop/ledger.py")
    hook("Stop")
    assert only(wren, "shop/ledger.py")["mode"] == "unchanged"
    hook("PreCompact")
    assert only(wren, "shop/ledger.py")["mode"] == "full"
    clock.advance(minutes=31)
    assert only(wren, "shop/ledger.py")["mode"] == "full"


@pytest.mark.parametrize("in_git", [True, False])
def test_what_is_ignored_binary_huge_generated_or_secret_is_left_out(tmp_path, repo, in_git):
    root = repo if in_git else tmp_path / "plain"
    noise = ["out/a.py", "a.log", "node_modules/a/a.js", "a.min.js", "package-lock.json", ".env", "sub/skip.py"]
    write(root, dict.fromkeys([*noise, "sub/keep.log", "a.py"], "glaze = 'hunter2zebra'\n"))
    write(root, {".gitignore": "out/\n*.log\n!\n", "sub/.gitignore": "!keep.log\n/skip.py\n"})
    write(root, {"huge.py": "glaze = 1\n" * 210_000, "b.py": "glaze\0", "packed.js": "glaze;" * 3_000})
    write(root, {"api.go": "// Code generated by protoc. DO NOT EDIT.\nvar glaze = 1\n"})
    with Context(cwd=str(root)) as ctx:
        assert planned(ctx, "glaze") == ["a.py", "sub/keep.log"]
        named = plan(ctx, "glaze", files=["out/a.py", "huge.py", "b.py", "gone.py"])["items"]
        assert not files_holding(Path(ctx.home), "hunter2zebra")
    assert [(item["mode"], item["why"]) for item in named] == [
        ("full", "asked for"),
        ("skip", "over 2 MB"),
        ("skip", "not text"),
        ("skip", "no such file"),
    ]


def test_gitattributes_and_nested_repositories_are_followed(ctx, repo):
    commit(repo, "Add", {"made.py": "glaze = 1\n", ".gitattributes": "made.py linguist-generated\n"})
    write(repo, {"inner/own.py": "glaze = 1\n"})
    git(repo / "inner", "init", "-q")
    assert planned(ctx, "glaze") == ["inner/own.py"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(ctx, repo, encoding):
    (repo / "Ledger.PY").write_bytes(LEDGER.replace("\n", "\r\n").encode(encoding))
    [item] = plan(ctx, budget=400)["items"]
    assert item["content"] == f"@@ 751-753\nclass Ledger:\n{RETRY.rstrip()}"


def test_words_of_other_scripts_are_found(ctx, repo):
    write(repo, {"a.py": "# 订单缓存已经迁移到新集群\n", "b.py": "# Größe der Café-Karte\n"})
    assert (planned(ctx, "修复缓存"), planned(ctx, "cafe")) == (["a.py"], ["b.py"])


def test_nothing_outside_the_workspace_is_read(ctx, repo, tmp_path, monkeypatch):
    write(tmp_path, {"orchard-next/a.py": "glaze = 1\n"})
    commit(repo, "Add", {"swapped/a.py": "x = 1\n"})
    (repo / "swapped").rename(tmp_path / "moved")
    (repo / "swapped").symlink_to(tmp_path / "orchard-next")
    (repo / "link.py").symlink_to(tmp_path / "orchard-next/a.py")
    write(repo, {"dots/nexus.toml": "# glaze\n"})
    Path(ctx.home).mkdir(exist_ok=True)
    Path(ctx.home, "config.toml").symlink_to(repo / "dots/nexus.toml")
    assert planned(ctx, "glaze") == []
    for path in ("../orchard-next/a.py", "link.py", "swapped/a.py", str(tmp_path / "orchard-next")):
        with pytest.raises(Forbidden):
            plan(ctx, files=[path])
    monkeypatch.setenv("NEXUS_ALLOWED_DIRS", str(tmp_path / "orchard-next"))
    assert only(ctx, "../orchard-next/a.py")["content"] == "glaze = 1\n"


def test_folders_patterns_and_task_refs(ctx, shop):
    assert planned(ctx, "invoice", files=["docs"]) == planned(ctx, "invoice", files=["**/*.md"]) == ["docs/billing.md"]
    assert planned(ctx.derive(cwd=str(shop / "shop")), "invoice", files=["mail.py::send_letter"]) == ["shop/mail.py"]
    task = call(ctx, "nexus_create_task", title="Letters go to the wrong address")
    assert planned(ctx, task["ref"])[0] == "shop/mail.py"
    for wrong in ({"task": " "}, {"budget": 0}, {"budget": -5}):
        with pytest.raises(Invalid):
            plan(ctx, **wrong)


def test_only_changed_files_are_read_again(ctx, shop, monkeypatch):
    for path in listing.project_files(ctx, shop):
        os.utime(shop / path, (time.time() - 60,) * 2)
    plan(ctx)
    read, real = [], entries.read
    monkeypatch.setattr(entries, "read", lambda file, path: read.append(path) or real(file, path))
    write(shop, {"shop/mail.py": "def send_parcel(address):\n    return address\n"})
    (shop / "docs/billing.md").unlink()
    assert planned(ctx, "parcel") == read == ["shop/mail.py"]
    assert planned(ctx, "letter") == [] and "docs/billing.md" not in planned(ctx, "invoice")


def test_a_cancelled_index_keeps_its_work_and_a_damaged_one_is_rebuilt(ctx, shop, monkeypatch):
    monkeypatch.setattr(index, "_BATCH", 0)
    read, real = [], entries.read
    monkeypatch.setattr(entries, "read", lambda file, path: read.append(path) or real(file, path))
    with pytest.raises(Cancelled):
        plan(ctx.derive(cancelled=lambda: len(read) == 3))
    [cache] = Path(ctx.home).glob("cache/reading/*.db")
    db = sqlite3.connect(cache)
    assert db.execute("SELECT count(*) FROM files").fetchone() == (3,)
    db.close()
    cache.write_bytes(b"rubbish" * 1_000)
    with pytest.raises(StoreError, match="Ask again"):
        plan(ctx)
    assert planned(ctx, "retry_invoice")[0] == "shop/ledger.py"


def test_processes_that_start_together_agree(shop):
    with ThreadPoolExecutor() as pool:
        plans = list(pool.map(lambda _: nexus_json("read", "retry the invoice", "--budget", "900"), range(3)))
    assert plans[0] == plans[1] == plans[2] and plans[0]["items"][0]["path"] == "shop/ledger.py"


@pytest.mark.parametrize(
    ("rights", "may_read"),
    [
        ({"toolsets": frozenset({"core"})}, False),
        ({"toolsets": frozenset({"prime"})}, False),
        ({"tools": frozenset({"nexus_optimize_tokens"})}, False),
        ({"toolsets": frozenset({"core", "workspace"})}, True),
        ({"toolsets": frozenset({"core", "read-files"})}, True),
    ],
)
def test_a_plan_shows_a_secret_only_to_whom_fs_read_would(repo, rights, may_read):
    key = f"-----BEGIN PRIVATE KEY-----\n{'Ab1' * 20}\n-----END PRIVATE KEY-----"
    code = f'URL = "postgres://app:fakepw@db.invalid/x"\nPEM = """{key}"""\nlogin(password=password, token=sha256)\n'
    write(repo, {"oven.py": code, ".env": "OVEN=hunter2zebra\n"})
    with Context(actor="claude:wren", **rights) as agent:
        source, env = only(agent, "oven.py"), only(agent, ".env")
        if may_read:
            assert [source["content"], env["content"]] == [
                call(agent, "fs_read", path=path)["content"] for path in ("oven.py", ".env")
            ]
            return
        with pytest.raises(Forbidden):
            call(agent, "fs_read", path=".env")
    assert (env["mode"], env["content"]) == ("skip", "") and "secrets masked" in source["why"]
    assert source["content"] == code.replace("fakepw", "[masked]").replace(key, "[masked]\n[masked]\n[masked]")


PIECES = ["retry", "retryCount", "RETRY_COUNT", "x", "_", "7", "é", "再试", " ", "\n", ".", "\x1f", "a" * 79, "Invoice"]


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=12).map("".join), max_size=4))
def test_passages_are_split_into_the_words_that_the_index_holds(texts):
    wanted = words.keys_of("retry_count invoices 再试")
    assert words.keys_in_each(texts, wanted) == [words.keys_of(text) & wanted for text in texts]
