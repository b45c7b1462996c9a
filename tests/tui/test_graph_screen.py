import pytest

from nexus_core.knowledge import conflicts, search
from nexus_core.knowledge.decisions import link_decisions, record_decision
from nexus_core.runtime.context import Context
from tests.support import commit
from tests.tui.driver import cockpit

MARKUP = "[bold red]x[/] [@click=app.quit]y"


def decide(ctx, *texts, **fields):
    return [record_decision(ctx, decision=text, **fields)["id"] for text in texts]


def get(ctx, id):
    return search.get(ctx, ref=f"decision:{id}")


def links(ctx, id):
    return [(link["from"], link["rel"], link["to"]) for link in get(ctx, id)["links"]]


@pytest.fixture
def chain(ctx):
    """apples → bridges → clocks → drums, with drums the newest."""
    decide(ctx, "Grow apples", "Build bridges", "Wind clocks", "Beat drums")
    for id in (1, 2, 3):
        link_decisions(ctx, from_=id, to=id + 1, rel="led_to")


@pytest.fixture
def conflict(ctx):
    decide(ctx, "Keep logs for ever", rationale="Auditors ask")
    decide(ctx, "Wipe the disk weekly", rationale="It fills up")
    link_decisions(ctx, from_=2, to=1, rel="contradicts", note="One disk")


@pytest.mark.usefixtures("conflict")
@pytest.mark.parametrize(
    ("key", "states", "rel"),
    [
        ("r", ["deprecated", "active"], "replaced"),
        (">", ["deprecated", "active"], "contradicts"),
        ("<", ["active", "deprecated"], "contradicts"),
        ("=", ["active", "active"], "related"),
    ],
)
async def test_a_conflict_is_resolved_in_place_and_undo_brings_it_back(ctx, key, states, rel):
    async with cockpit((80, 24)) as user:
        await user.press("5", "v")
        await user.sees("Declared: One disk", "Auditors ask", "It fills up")
        await user.press(key)
        await user.sees("No conflicts")
        assert [get(ctx, id)["lifecycle"] for id in (1, 2)] == states
        assert [link[1] for link in links(ctx, 1)] == [rel]
        await user.press("z")
        await user.sees("Conflicts 1", "Declared: One disk")


@pytest.mark.usefixtures("conflict")
async def test_two_quick_keys_resolve_two_conflicts(ctx):
    link_decisions(ctx, from_=decide(ctx, "Paint it red", "Leave bare wood")[0], to=4, rel="contradicts")
    async with cockpit() as user:
        await user.press("5", "v")
        await user.press("r", "tab", "r")
    assert conflicts.list_conflicts(ctx)["total"] == 0


@pytest.mark.usefixtures("chain")
async def test_keys_walk_the_drawing_and_escape_retraces_the_steps():
    async with cockpit() as user:
        await user.press("5")
        await user.press("l", "h", "enter", "h", "h")
        await user.sees("decision:4 › decision:3 › decision:2", "─ led to ─", "Reaches 2 decisions")
        await user.press("escape")
        assert user.selected["ref"] == "decision:2"
        await user.press("escape", "escape")
        assert user.app.focused.title == "Decisions" and "decision:4 ›" not in user.text


@pytest.mark.usefixtures("chain")
async def test_the_tree_walks_too_and_reads_links_from_parent_to_child():
    async with cockpit((80, 24)) as user:
        await user.press("5")
        await user.press("t", "l")
        await user.sees("╰─ ← came from decision:1 Grow apples")
        await user.press("j", "j", "enter")
        await user.sees("decision:4 › decision:2", "→ led to decision:3")
        await user.press("b")
        await user.sees("Changing decision:2 Build bridges", "›› decision:4 Beat drums")


async def test_decisions_are_recorded_edited_linked_unlinked_and_deleted(ctx):
    decide(ctx, "Grow apples")
    async with cockpit((80, 24)) as user:
        await user.press("5", "n", *"Press juice", "tab", *"Glut", "ctrl+s")
        await user.press("e", "end", *" daily", "enter")
        assert (get(ctx, 2)["decision"], get(ctx, 2)["rationale"]) == ("Press juice daily", "Glut")
        await user.press("L", *"appl", "enter", *"depends", "enter")
        assert links(ctx, 2) == [("decision:2", "depends_on", "decision:1")]
        await user.press("l", "l", "U")
        await user.sees("No links")
        await user.press("z", "escape", "U", "enter")
        assert links(ctx, 2) == []
        await user.press("d")
        await user.sees("Deleted decision:2", "Decisions 1")


@pytest.mark.usefixtures("chain")
async def test_hubs_holes_and_orphans_follow_outside_writes_and_the_filter(ctx):
    async with cockpit() as user:
        await user.press("5", "v", "v")
        await user.sees("2 links · on   2 paths")
        await user.press("s", "s")
        await user.sees("Ranked by influence", "2 links · influence 1.00")
        await user.press("v")
        await user.sees("No holes")
        decide(ctx, "Fly kites", "Sail yachts")
        await user.sees("Holes 3", "Orphans 2", "4 decisions around")
        await user.press("v", "/", *"!kites", "enter")
        await user.sees("1 of 2")
        assert user.selected["decision"] == "Sail yachts"


@pytest.mark.usefixtures("chain")
async def test_a_walk_survives_outside_writes_and_the_deletion_of_its_centre(ctx):
    async with cockpit() as user:
        await user.press("5")
        await user.press("l", "h", "enter", "h")
        decide(ctx, "Fly kites")
        await user.sees("Fly kites", "decision:4 › decision:3")
        assert user.selected["ref"] == "decision:2"
        with Context(actor="codex:a") as agent, agent.records.change("test"):
            agent.records.delete(agent.records.find("decision:3"))
        await user.sees("No links")
        assert user.selected["ref"] == "decision:4"


async def test_a_hub_scrolls_and_a_file_can_be_walked_to(ctx, repo):
    commit(repo, "Add", {"a.py": "A = 1\n"})
    spokes = decide(ctx, *(f"Spoke{number}" for number in range(9)))
    (hub,) = decide(ctx, "The hub", files=["a.py"])
    for id in spokes:
        link_decisions(ctx, from_=hub, to=id, rel="informs")
    async with cockpit((80, 24)) as user:
        await user.press("5")
        await user.sees("↓ 6 more")
        await user.press("l", *"j" * 10)
        await user.sees("↑ 6 more", "─ about ─")
        await user.press("enter", "enter")
        await user.sees("decision:10 The hub")


async def test_stored_markup_is_shown_as_it_is(ctx):
    decide(ctx, f"{MARKUP} one", f"{MARKUP} 二\x1b[31m", rationale=MARKUP)
    link_decisions(ctx, from_=1, to=2, rel="contradicts", note=MARKUP)
    async with cockpit() as user:
        for keys, times in (("5", 4), ("t", 4), ("v", 7)):
            await user.press(keys)
            assert user.text.count("[bold red]x[/]") >= times and "\x1b" not in user.text


@pytest.mark.usefixtures("conflict")
async def test_read_only_resolves_nothing(ctx):
    async with cockpit(readonly=True) as user:
        await user.press("5", "v")
        await user.press("r")
        await user.sees("opened read-only", "Declared")
    assert conflicts.list_conflicts(ctx)["total"] == 1


async def test_every_key_on_an_empty_graph_gives_a_message_at_most():
    async with cockpit((60, 16)) as user:
        await user.press("5")
        for _ in range(5):
            await user.press(*"lLbeUdytr", "enter", "tab", *"jkhl", "enter", "escape", "v")
        await user.sees("No decisions yet")


@pytest.mark.parametrize("way", [["5"], ["ctrl+o", "j"]], ids=["graph", "command"])
async def test_a_rationale_that_is_cleared_in_the_form_is_stored_empty(ctx, way):
    decide(ctx, "Grow apples", rationale="Glut")
    async with cockpit() as user:
        for key in way:
            await user.press(key)
        await user.press("e", "tab", "end", *["backspace"] * 4, "ctrl+s")
        await user.sees("Updated decision:1")
    assert get(ctx, 1)["rationale"] == ""
