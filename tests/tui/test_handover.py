import sys

from nexus_core.insight.brief import brief
from nexus_core.work.handovers import handover_history, read_handover, update_handover
from tests.support import nexus
from tests.tui.driver import cockpit


def versions(ctx):
    return [card["content"] for card in handover_history(ctx)["items"]]


async def test_a_handover_saved_elsewhere_during_an_edit_is_shown_as_a_diff_and_neither_text_is_lost(ctx):
    update_handover(ctx, content="pears")
    async with cockpit((80, 24)) as user:
        await user.press("8", "e", *"my ")
        nexus("handover", "their apples", "--by", "codex:elm")
        await user.press("ctrl+s")
        await user.sees("codex:elm saved version 2 meanwhile", "-their apples", "+my pears")
        assert read_handover(ctx)["content"] == "their apples"
        await user.press("ctrl+s")
        await user.sees("Handover v3 by you")
    assert versions(ctx) == ["my pears", "their apples", "pears"]


async def test_markdown_is_rendered_and_an_old_version_is_compared_and_restored(ctx):
    for content in ("## Next\n**Graft** List<T>", "## Next\nPrune"):
        update_handover(ctx, content=content)
    async with cockpit() as user:
        await user.press("8", "c")
        await user.sees("-**Graft** List<T>", "+Prune")
        await user.press("escape", "tab", "j")
        await user.sees("not the latest", " Graft List<T>")
        await user.press("r")
        await user.sees("Handover v3")
    assert versions(ctx)[0] == versions(ctx)[2]


async def test_the_preview_is_exactly_the_next_agents_brief(ctx, clock):
    update_handover(ctx, content="Prune [b]hard")
    async with cockpit(clock=clock) as user:
        await user.press("8", "b")
        await user.sees("What the next agent will be told", "Prune [b]hard")
        await user.press("y")
        assert user.app.clipboard == brief(ctx.derive(actor="claude:new"))["text"]


async def test_the_outside_editor_saves_and_one_that_is_missing_gives_a_message(ctx, tmp_path, monkeypatch):
    script = tmp_path / "my editor.py"
    script.write_text("import sys\nopen(sys.argv[1], 'ab').write(b'Next:\\r\\ngraft')\n", encoding="utf-8")
    monkeypatch.setenv("VISUAL", f'"{sys.executable}" "{script}"')
    async with cockpit() as user:
        await user.press("8", "E")
        await user.sees("Handover v1")
        assert versions(ctx) == ["Next:\ngraft"]
        monkeypatch.setenv("VISUAL", str(tmp_path / "absent"))
        await user.press("E")
        await user.sees("✗ The editor", "graft")
