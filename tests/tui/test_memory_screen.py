from pathlib import Path

import pytest

from nexus_core.knowledge import browsing, embeddings, skills, why
from nexus_core.knowledge.curation import list_memories, update_memory
from nexus_core.knowledge.decisions import record_decision
from nexus_core.knowledge.memories import store_memory
from nexus_core.work.log import log_activity
from tests.embedding_api import KEY, EmbeddingApi
from tests.support import commit, files_holding
from tests.tui.driver import cockpit

BEFORE = "def total(entries):\n    return sum(entry.cents for entry in entries)\n"
AFTER = "class Wallet:\n    async def balance(self, bank):\n        await bank.fetch(self.account)\n"


def remember(ctx, *texts, **fields):
    return [store_memory(ctx, content=text, **fields)["id"] for text in texts]


def queue(ctx, name="active"):
    return [memory["content"] for memory in list_memories(ctx, queue=name)["items"]]


async def test_a_memory_and_a_decision_go_stale_with_a_commit_and_are_confirmed(ctx, repo):
    commit(repo, "Add the ledger", {"ledger.py": BEFORE})
    remember(ctx, "Totals are in cents", files=["ledger.py"])
    record_decision(ctx, decision="Never use floats", files=["ledger.py"])
    commit(repo, "Use a wallet", {"ledger.py": AFTER})
    async with cockpit((80, 24)) as user:
        await user.press("9", "l")
        await user.sees("Stale 2", "ledger.py was rewritten", "Use a wallet", "Never use floats")
        await user.press("c", "c")
        await user.sees("Nothing is stale")
        assert (queue(ctx, "stale"), why.list_stale_decisions(ctx)["total"]) == ([], 0)
        await user.press("z", "z")
        await user.sees("Stale 2")


async def test_search_follows_each_key_says_why_and_counts_no_use(ctx):
    remember(ctx, "Invoices go out monthly", "The kiln needs an hour", "Deploy on Tuesdays")
    async with cockpit((80, 24)) as user:
        await user.press("9", "/", *"voic")
        await user.sees("contains “voic”", "1 of 3")
        await user.press("escape", "/", *"invo")
        await user.sees("words like: invo", "1 of 3")
        await user.press(*"ices")
        await user.sees("words: invoices")
        await user.press(*"zz")
        await user.sees("No matches among 3")
        await user.press("escape", "/", *"!kiln")
        await user.sees("2 of 3", "lacks “kiln”")
    assert ctx.db.value("SELECT count(*) FROM memory_uses") == 0


async def test_a_memory_is_written_edited_pinned_superseded_and_brought_back(ctx):
    async with cockpit((80, 24)) as user:
        await user.press("9", "n", *"Port 80", "tab", *"web, ops", "ctrl+s")
        await user.press("e", *"Web: ", "ctrl+s", "p")
        await user.sees("★ pinned", "#web #ops")
        assert queue(ctx, "pinned") == ["Web: Port 80"]
        await user.press("s", *"Port 443", "ctrl+s")
        assert (queue(ctx, "pinned"), queue(ctx, "superseded")) == (["Port 443"], ["Web: Port 80"])
        await user.press("h", "h")
        await user.sees("Superseded by memory:2 Port 443")
        await user.press("r")
    assert queue(ctx, "superseded") == []


async def test_a_duplicate_is_merged_and_marked_memories_are_reviewed_together(ctx):
    agent = ctx.derive(actor="codex:a")
    remember(agent, "The kiln needs an hour to cool", "Kiln needs an hour to cool down", "Glaze twice")
    async with cockpit() as user:
        await user.press("9", "l", "l")
        await user.sees("Repeats memory:2", "Unreviewed 3")
        await user.press("m")
        await user.sees("No duplicates")
        await user.press("l", "space", "space", "c")
        await user.sees("Confirmed 2 memories", "Nothing to review")
    assert queue(ctx, "superseded") == ["The kiln needs an hour to cool"]


async def test_forgetting_many_shows_them_first_and_takes_only_those(ctx):
    update_memory(ctx, id=remember(ctx, "kiln pinned", "kiln one", "kiln two", "glaze")[0], pinned=True)
    async with cockpit((80, 24)) as user:
        await user.press("9")
        await user.press("space", "space", "d")
        assert len(queue(ctx)) == 2
        await user.press("z", "D", *"kiln", "enter")
        await user.press("escape")
        assert len(queue(ctx)) == 4
        await user.press("D", *"kiln", "enter")
        await user.sees("Forget these 2?", "memory:2 kiln one", "memory:3 kiln two")
        remember(ctx, "kiln late")
        await user.press("enter")
        assert queue(ctx) == ["kiln late", "glaze", "kiln pinned"]
        await user.press("z")
    assert len(queue(ctx)) == 5


async def test_purging_asks_first_and_leaves_no_trace(ctx):
    remember(ctx, "xylophone")
    async with cockpit() as user:
        await user.press("9")
        await user.press("X")
        await user.sees("Purge memory:1?")
        await user.press("enter")
        assert queue(ctx) == ["xylophone"]
        await user.press("X", "tab", "enter")
        await user.sees("Purged memory:1", "Nothing is remembered")
    assert not files_holding(Path(ctx.home), "xylophone")


async def test_a_skill_is_written_read_and_deleted(ctx):
    async with cockpit() as user:
        await user.press("9", "h", "n", *"fire", "tab", *"Kiln", "tab", *"Heat {{pot}}", "ctrl+s")
        await user.sees("skill:fire", "Takes pot")
        await user.press("p")
        await user.sees("is a skill, which cannot be pinned")
        await user.press("d")
    assert "fire" not in [skill["name"] for skill in skills.list_skills(ctx)["items"]]


@pytest.fixture
def api(monkeypatch):
    server = EmbeddingApi()
    for name, value in {"MODE": "api", "URL": server.url, "MODEL": "topics", "KEY": KEY}.items():
        monkeypatch.setenv(f"NEXUS_EMBED_{name}", value)
    yield server
    server.shutdown()
    server.server_close()


@pytest.mark.usefixtures("api")
async def test_indexing_can_be_stopped_and_then_search_goes_by_meaning(ctx):
    with ctx.db.transaction():
        remember(ctx, "the car is red", *(f"invoice {number}" for number in range(300)))
    async with cockpit() as user:
        await user.press("9")
        user.send("i", "tab", "enter")
        await user.sees("^x cancel")
        await user.press("ctrl+x")
        await user.sees("Indexing was cancelled")
        assert embeddings.status(ctx)["pending"]
        await user.press("i", "tab", "enter")
        await user.sees("301 records embedded")
        await user.press("/", *"automobile")
        await user.sees("Matched meaning 0.9")


async def test_stored_markup_is_shown_as_it_is(ctx):
    remember(ctx, "[bold red]x[/] [@click=app.quit]y \x1b[31m", tags=["[b]"])
    async with cockpit() as user:
        await user.press("9")
        assert user.text.count("[bold red]x[/]") == 2 and "#[b]" in user.text and "\x1b" not in user.text
        await user.press("/", *"[/]")
        await user.sees("contains [/]")


async def test_every_key_with_no_memories_gives_a_message_at_most():
    async with cockpit((60, 16)) as user:
        await user.press("9")
        for _ in range(6):
            await user.press(*"ecpsrdXym", "enter", "l")
        await user.sees("▸Skills")


def test_the_version_changes_with_memories_alone(ctx):
    (id,) = remember(ctx, "one")
    before = browsing.version(ctx, "memory")
    log_activity(ctx, message="other work")
    assert browsing.version(ctx, "memory") == before
    update_memory(ctx, id=id, content="two")
    assert browsing.version(ctx, "memory") != before


async def test_a_false_duplicate_is_dismissed_and_undo_brings_it_back(ctx):
    remember(
        ctx, "the north kiln fires stoneware pots every monday", "the south kiln fires stoneware pots every monday"
    )
    async with cockpit() as user:
        await user.press("9")
        await user.press("v", "v")
        await user.sees("repeats memory:1")
        await user.press("=")
        await user.sees("Kept both memory:1 and memory:2", "No duplicates")
        assert len(queue(ctx)) == 2
        await user.press("z")
        await user.sees("repeats memory:1")
