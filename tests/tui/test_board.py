from nexus_core.insight import fuel_readings
from nexus_core.work import bulk
from nexus_core.work.claims import claim_task
from nexus_core.work.tasks import create_task, list_tasks, update_task
from tests.support import call, hook, nexus, write
from tests.tui.driver import cockpit, settle


def board(ctx):
    return [(task["title"], task["status"]) for task in list_tasks(ctx)["items"]]


def add(ctx, *titles, **fields):
    bulk.together(
        ctx,
        "Created",
        [{"kind": "task", "ref": t} for t in titles],
        lambda c, r: create_task(c, title=r["ref"], **fields),
    )


async def test_a_task_is_created_moved_and_undone_by_keys_even_after_a_restart(ctx):
    async with cockpit((80, 24)) as user:
        await user.sees("Welcome", "Connect a coding client")
        await user.press("n", *"quiz 1", "enter", "L", "L")
        await user.sees("Moved task:1 quiz 1 (to review)", "Review 1")
        assert board(ctx) == [("quiz 1", "review")]
        assert "Welcome" not in user.text
    async with cockpit() as user:
        await user.press("z")
        await user.sees("Undid: Moved task:1", "Doing 1")
        assert user.selected["status"] == "in_progress"
        await user.press("Z")
        assert board(ctx) == [("quiz 1", "review")]
        await user.press("z", "z", "z")
        assert board(ctx) == []


async def test_an_agents_work_and_decision_appear_with_no_key_pressed(ctx, repo):
    async with cockpit((80, 24)) as user:
        hook("PostToolUse", tool_name="Edit", tool_input={"file_path": str(repo / "prune.py")})
        call(ctx.derive(actor="claude:wren"), "nexus_record_decision", decision="Prune in winter")
        await user.sees("claude:wren", "working", "± prune.py", "Prune in winter")


async def test_outside_writes_leave_the_selection_the_view_and_a_draft_alone(ctx):
    add(ctx, *(f"card {number}" for number in range(120)))
    async with cockpit() as user:
        await user.press("G", *"k" * 7)
        lane = user.app.focused
        place = lane.cursor * lane.pitch - lane.scroll_offset.y
        await user.press("e", *" mine")
        add(ctx, *(f"urgent {number}" for number in range(60)), priority=2)
        nexus("call", "nexus_update_task", "--args", '{"id": 113, "description": "theirs"}')
        await user.sees("Backlog 180", "card 112 mine")
        await user.press("enter")
        assert (user.selected["title"], user.selected["description"]) == ("card 112 mine", "theirs")
        assert lane.cursor * lane.pitch - lane.scroll_offset.y == place
        await user.sees("#113")


async def test_marked_cards_change_together_and_come_back_with_one_undo(ctx):
    add(ctx, "a", "b", "c")
    async with cockpit() as user:
        await user.press("J")
        assert [title for title, _ in board(ctx)] == ["b", "a", "c"]
        await user.press("space", "space")
        await user.sees("Backlog 3 ✓2")
        await user.press("d")
        await user.sees("Deleted 2 tasks")
        assert board(ctx) == [("b", "backlog")]
        await user.press("z")
        assert len(board(ctx)) == 3


async def test_the_filter_counts_inverts_and_survives_a_visit_to_another_screen(ctx):
    add(ctx, "Auth tokens", "Auth page", "Billing")
    async with cockpit() as user:
        await user.press("/", *"auth", "enter", "j", "7", "1")
        await user.sees("2 of 3")
        assert user.selected["title"] == "Auth page" and "#3" not in user.text
        await user.press("7", ":", *"tasks /!auth", "enter")
        await user.sees("1 of 3", "Billing")
        await user.press("[", "[")
        await user.sees("2 of 3")
        await user.press("escape", "escape", "/", *"zzz")
        await user.sees("No matches", "0 of 3")


async def test_now_next_later_shows_holders_and_refuses_to_make_a_blocked_task_next(ctx):
    add(ctx, "dig", "water")
    create_task(ctx, title="plant", depends_on=[1], priority=2)
    claim_task(ctx.derive(actor="claude:wren"), id=1)
    async with cockpit() as user:
        await user.press("v")
        await user.sees("Now 1", "Next 0", "Later 2", "● claude:wren", "⊘ #1")
        await user.press("H")
        await user.sees("task:3 waits for task:1")
        await user.press("j", "H")
        assert (user.app.focused.title, user.selected["title"], user.selected["priority"]) == ("Next", "water", 1)


async def test_a_failed_save_keeps_the_draft_and_escape_asks_before_discarding_it(ctx):
    async with cockpit((80, 24)) as user:
        await user.press("n", *"Graft", "shift+tab", *"99", "enter")
        await user.sees("Graft", "✗")
        await user.press("escape")
        await user.sees("Graft", "Not saved")
        await user.press("escape")
        assert "Graft" not in user.text and board(ctx) == []


async def test_a_card_is_dragged_to_another_lane_and_within_one(ctx):
    add(ctx, "a", "b", "c")
    async with cockpit() as user:
        for start, end in (((5, 3), (55, 9)), ((5, 3), (5, 7))):
            await user.pilot.mouse_down(offset=start)
            await user.pilot.mouse_up(offset=end)
            await settle(user.pilot)
            await user.sees("Moved task:1" if end[0] > 5 else "Moved task:2")
        assert board(ctx) == [("a", "review"), ("c", "backlog"), ("b", "backlog")]
        await user.pilot.click(offset=(user.text.index("Log"), 0))
        await user.sees("following")


async def test_a_lane_that_is_out_of_sight_opens_by_a_click_on_its_name(ctx):
    add(ctx, *"abcdefghij")
    async with cockpit((80, 24)) as user:
        for name in ("Review 0", "Done 0", "Doing 0", "Backlog 10"):
            await user.pilot.click(offset=(user.text.splitlines()[22].index(name), 22))
            await user.sees(f"┏━ {name}")
        assert user.selected["title"] == "a"


async def test_the_detail_pane_follows_the_card_with_notes_decisions_and_history(ctx):
    decision = call(ctx, "nexus_record_decision", decision="Espalier the pears")
    add(ctx, "a", "b")
    update_task(ctx, id=2, decision_ids=[decision["id"]])
    async with cockpit() as user:
        await user.press("j", "a", *"wire first", "enter")
        await user.sees("Notes", "you wire first", "Implements decision:1 Espalier the pears", "History")


async def test_the_first_screen_says_how_much_fuel_is_left_as_readings_arrive(ctx):
    async with cockpit((80, 24)) as user:
        await user.sees("Fuel left  claude unknown │ codex unknown")
        fuel_readings.add(ctx, client="claude", window="session", left_percent=12.7)
        await user.sees("claude session ■···· 12% LOW week unknown │ codex unknown")
        for client in ("claude", "codex", "gemini"):
            fuel_readings.add(ctx, client=client, window="week", left_percent=60)
        await user.sees("claude session 12% LOW │ codex week 60% │ gemini week 60%")


async def test_corrections_typed_in_one_burst_land_in_order(ctx):
    async with cockpit((80, 24)) as user:
        await user.press("n", *"pean", "backspace", *"rs", "home", *"6 ", "enter")
    assert board(ctx) == [("6 pears", "backlog")]


async def test_a_ghost_pass_on_the_selected_task(ctx, repo):
    write(repo, {"prune.py": "def prune():\n    pass\n", "[b]winter.py": "import prune\n"})
    add(ctx, "Rewrite prune.py")
    async with cockpit((80, 24)) as user:
        await user.press("i")
        await user.sees("Ghost pass on task:1", "No test found for prune.py", "used by: [b]winter.py")


async def test_needs_you_leads_to_tasks_in_review_and_to_conflicts_until_they_are_settled(ctx):
    create_task(ctx, title="Prune the pears", status="review")
    for text in ("Water at dawn", "Water at dusk", "Net the cherries", "Leave the fruit to the birds"):
        call(ctx, "nexus_record_decision", decision=text)
    for first in (1, 3):
        call(ctx, "nexus_link_decisions", **{"from": first}, to=first + 1, rel="contradicts")
    async with cockpit((80, 24)) as user:
        await user.sees("Needs you 3", "◆ review Prune the pears", "◆ settle Leave the fruit", "2Dash", "4Fuel", "7Log")
        user.app.screen.needs.focus()
        await user.press("enter")
        assert (user.selected["ref"], user.app.focused.title) == ("task:1", "Review")
        user.app.screen.needs.focus()
        await user.press("j", "j", "enter", ">", "1")
        await user.sees("Needs you 2")
    assert [ctx.records.find(f"decision:{id}")["lifecycle"] for id in (1, 3)] == ["deprecated", "active"]
