import json
from shutil import copytree

import pytest

from nexus_core.errors import Forbidden, Unavailable
from nexus_core.gateway.access import tokens
from nexus_core.gateway.web import addresses
from nexus_core.runtime.context import Context
from tests.search.support import BRAVE, ONE, TWO, add, keys, log, statuses
from tests.search_services import tavily_error
from tests.support import call
from tests.tui.driver import cockpit
from tests.tui.pictures import LOOKS

CONFIRM = ("tab", "enter")


def go(name):
    return (":", *name, "enter")


@pytest.mark.parametrize("look", LOOKS)
def test_gateway(looks_right, look):
    assert looks_right(": g a t enter j", look)


@pytest.mark.parametrize("view", ["tokens", "usage", "settings"])
def test_view(looks_right, view):
    keys = {"tokens": "l j", "usage": "l l", "settings": "h h / h _ enter"}[view]
    assert looks_right(f": g a t enter {keys}", "full-80x24")


async def test_keys_are_added_unseen_then_checked_revealed_exported_and_removed(ctx, services, home):
    async with cockpit((80, 24)) as user:
        await user.press(*go("gateway"), "n", *ONE)
        assert "••••" in user.text
        await user.press("tab", *"[b work", "enter")
        await user.sees("[b work", "tvly-…Vb8N", "unknown")
        await user.press("r")
        await user.sees("1,000/1,000")
        await user.press("x", "y", "R", "enter")
        assert statuses(ctx) == ["disabled"]
        assert ONE not in user.text + user.app.clipboard
        await user.press("R", *CONFIRM)
        await user.sees(ONE)
        await user.press("escape", "X", "enter", "d", *CONFIRM)
        assert not keys(ctx)
        assert json.loads((home / "nexus-keys.json").read_text(encoding="utf-8"))["tavily"][0]["apiKey"] == ONE
        await user.press("i", *"~/nexus-keys.json", "enter")
        await user.sees("Imported 1 of 1 key")
        await user.press("escape")
        add(ctx, BRAVE)
        await user.sees("brave-1")
        await user.press("g", "space", "space", "x", "h")
        assert statuses(ctx) == ["active", "active"]
        await user.sees("key.reveal", "keys.export")


async def test_a_new_token_is_shown_once_and_can_be_revoked(ctx):
    async with cockpit((80, 24)) as user:
        await user.press(*go("tokens"), "n", *"ci", "tab", *"spine", "tab", "x", "enter")
        await user.sees("Days cannot be")
        await user.press("backspace", "2", "tab", "5", "enter", "enter", "y")
        token = user.app.clipboard
        await user.sees(token, "shown once")
        made = tokens.verify(ctx, token)
        assert (made["tools"], made["rate_limit"], bool(made["expires_at"])) == (["spine"], 5, True)
        await user.press("escape", "enter")
        assert token.partition(".")[2] not in user.text
        await user.press("escape", "x", *CONFIRM)
        with pytest.raises(Forbidden, match="revoked"):
            tokens.verify(ctx, token)
        await user.press("d", *CONFIRM)
        await user.sees("No tokens")


async def test_usage_is_filtered_summed_and_erased_and_settings_change(ctx, services):
    add(ctx, TWO)
    services.next("/search", tavily_error(500))
    async with cockpit() as user:
        await user.press(*go("settings"), "e", *"tavily_o", "enter", "/", *"retries", "enter", "e", "x", "enter")
        await user.sees("search_max_retries cannot be")
        await user.press("backspace", "backspace", "0", "enter", "escape", "h", "s", *"[/glaze", "enter")
        await user.sees("HTTP 500")
        await user.press("s", *"kilns", "enter")
        await user.sees("From tavily", "1. Tavily 0")
        await user.press("escape", "f")
        await user.sees("Failures in 7 days 1", "[/glaze")
        await user.press("f", "p", "/", *"!GLAZE", "enter")
        await user.sees("Usage in 30 days 1/2")
        await user.press("escape", "t")
        await user.sees("2 calls, 1 failed")
        await user.press("escape", "X", *CONFIRM)
        await user.sees("Erased 2 calls")
        assert not log(ctx)
        await user.press("l", "g", "d")
    values = call(ctx, "nexus_search_settings")["values"]
    assert (values["search_source_mode"], values["search_max_retries"]) == ("brave_prefer_tavily_fallback", 0)


async def test_the_demos_keys_can_cause_no_request(workspace, services, tmp_path):
    home = str(copytree(workspace[0], tmp_path / "demo"))
    with Context(home=home) as ctx:
        for tool in ("tavily_search", "brave_web_search"):
            with pytest.raises(Unavailable, match="sample key"):
                call(ctx, tool, query="tides")
        assert call(ctx, "nexus_refresh_credits")["success"] == 0
    async with cockpit(home=home) as user:
        user.app.demo = True
        await user.press(*go("gateway"))
        for key in "snri":
            await user.press("escape", key)
            await user.sees("The demo takes no real key")
    assert not services.seen()


async def test_an_address_is_opened_to_agents_from_the_settings(ctx):
    async with cockpit() as user:
        await user.press(*go("settings"), "/", *"allowed_add", "enter", "e", *"a b", "enter")
        await user.sees("allowed_addresses cannot hold")
        await user.press(*["backspace"] * 3, *"kiln.test:3000;*.yard.test", "enter")
        await user.sees("allowed_addresses is kiln.test:3000, *.yard.test")
    rules = addresses.rules(ctx.derive(actor="claude:wren"))
    assert [rules.permits("kiln.test", port, None) for port in (3000, 22)] == [True, False]
