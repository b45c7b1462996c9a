"""What tells the user where they are and what they can do: help, hints, highlights and the editor key."""

import re
import shlex
import sys

import pytest

from nexus_core.knowledge.decisions import link_decisions, list_decisions, record_decision
from nexus_core.work.handovers import update_handover
from nexus_core.work.log import log_activity
from nexus_core.work.tasks import create_task, list_tasks
from nexus_tui.widgets.rows import Rows
from tests.tui.driver import cockpit


def highlighted(user, widget):
    lines = user.app.screen._compositor.render_strips()[widget.region.y : widget.region.bottom]
    parts = (part for line in lines for part in line.crop(widget.region.x, widget.region.right))
    return [part.text for part in parts if part.style and part.style.reverse]


@pytest.fixture
def editor(tmp_path, monkeypatch):
    """It adds a word to the file. The returned file has what it was given."""
    script, seen = tmp_path / "editor.py", tmp_path / "seen"
    copy = f"import shutil, sys\nshutil.copy(sys.argv[1], {str(seen)!r})\n"
    script.write_text(copy + "with open(sys.argv[1], 'a') as file: file.write('more')", encoding="utf-8")
    monkeypatch.setenv("VISUAL", shlex.join([sys.executable, str(script)]).replace("'", '"'))
    return seen


async def test_dialogs_offer_help_on_their_own_keys_and_keep_the_draft(ctx):
    create_task(ctx, title="dig")
    async with cockpit((80, 24)) as user:
        await user.press("enter")
        await user.sees("task:1 · orchard", "? help")
        await user.press("?")
        await user.sees("Help · task:1", "reader.copy")
        await user.press("?", "escape", "n", *"why?")
        await user.sees("f1 help", "esc close")
        await user.press("f1")
        await user.sees("Help · New task", "form.editor")
        await user.press("escape", "enter")
    assert {task["title"] for task in list_tasks(ctx)["items"]} == {"dig", "why?"}


NEVER_SEEN_EMPTY = ("Blockers", "Needs you", "Overlaps", "Budgets", "Steps")
FILLED_BY_NO_KEY = ("Workers",)


async def test_every_empty_list_names_a_key():
    async with cockpit() as user:
        for place in user.app.DESTINATIONS:
            await user.press(place.key or ":", *[*place.name, "enter"] * (not place.key))
            for rows in user.app.page.query(Rows):
                if not rows.total and rows.title not in (*NEVER_SEEN_EMPTY, *FILLED_BY_NO_KEY):
                    ids = re.findall(r"\{([a-z.-]+)\}", rows.empty)
                    assert ids and all(map(user.app.key_for, ids)), (place.name, rows.title)


async def test_a_usual_key_with_nothing_to_act_on_says_so():
    async with cockpit() as user:
        await user.press("7", "d")
        await user.sees("d has nothing to act on")


async def test_the_editor_key_edits_records_wherever_they_show_and_opens_the_rest_to_read(ctx, editor):
    create_task(ctx, title="dig")
    record_decision(ctx, decision="Use twine")
    async with cockpit() as user:
        await user.press("enter", "E")
        await user.sees("Updated task:1")
        user.app.page.set_focus(user.app.page.detail)
        await user.press("E")
        assert list_tasks(ctx)["items"][0]["description"] == "moremore"
        await user.press("tab", "tab", "E")
        assert list_decisions(ctx)["items"][0]["rationale"] == "more"
        await user.press("7")
        await user.press("E")
        await user.sees("a copy to read")
        assert "decision:1" in editor.read_text(encoding="utf-8")


async def test_the_editor_key_fails_on_no_panel(ctx, editor, workspace):
    home, repository = workspace
    async with cockpit(home=home, cwd=repository, readonly=True) as user:
        for key in "123467":
            await user.press(key)
            for panel in user.app.page.panels:
                user.app.page.set_focus(panel)
                user.send("E")
                await user.pilot.pause()
        assert editor.exists()


async def test_a_rationale_is_cleared_by_emptying_its_field(ctx):
    record_decision(ctx, decision="Use twine", rationale="ok")
    async with cockpit() as user:
        await user.press("5")
        await user.press("e", "tab", "delete", "delete", "ctrl+s")
    assert list_decisions(ctx)["items"][0]["rationale"] == ""


async def test_log_matches_are_highlighted_and_walked_among_their_neighbours(ctx):
    with ctx.db.transaction():
        for number in range(400):
            log_activity(ctx, message=f"{'Pears' if number in (20, 250) else 'apples'} {number}.")
    async with cockpit((80, 24)) as user:
        await user.press("7", "/", *"pears", "enter")
        assert highlighted(user, user.app.focused) == ["Pears", "Pears"] and "apples" not in user.text
        await user.press("c")
        await user.sees("Pears 250.", "apples 251.", "apples 249.", "2 of 400")
        await user.press("m")
        assert user.selected["message"] == "Pears 20." and "apples 19." in user.text
        await user.press("m")
        await user.sees("no earlier match")
        await user.press("k", "M")
        assert user.selected["message"] == "Pears 250."
        await user.press("c")
        assert "apples" not in user.text and user.selected["message"] == "Pears 250."


async def test_the_drawing_and_a_handover_highlight_matches_and_hide_nothing(ctx):
    record_decision(ctx, decision="Tie with twine")
    record_decision(ctx, decision="Grow espaliers")
    link_decisions(ctx, from_=1, to=2, rel="led_to")
    update_handover(ctx, content="# Next\n\nBuy twine.\n\nThen rest.")
    async with cockpit() as user:
        await user.press("5", "/", *"TWINE", "enter")
        await user.sees("Grow espaliers")
        assert highlighted(user, user.app.page.drawing) == ["twine"]
        await user.press("8", "/", *"twine", "enter")
        await user.sees("Then rest.")
        assert highlighted(user, user.app.page.reading) == ["twine"]
        await user.press("escape")
        assert not highlighted(user, user.app.page.reading) and "# Next" not in user.text
