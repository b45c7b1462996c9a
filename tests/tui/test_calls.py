import pytest

from nexus_core.errors import NotFound
from tests.support import call
from tests.tui.driver import cockpit


async def test_the_log_lists_calls_that_changed_nothing(ctx):
    wren = ctx.derive(actor="claude:wren")
    with pytest.raises(NotFound):
        call(wren, "nexus_get", ref="task:9")
    call(wren, "nexus_search", query="fix [/")
    async with cockpit() as user:
        await user.press("7", "C")
        await user.sees('nexus_search(query="fix [/")', "not_found")
        await user.press(*"get", "enter")
        await user.sees('"ref": "task:9"')


async def test_new_calls_appear_and_leave_the_cursor_on_its_call(ctx):
    wren = ctx.derive(actor="claude:wren")
    for query in ("first", "second"):
        call(wren, "nexus_search", query=query)
    async with cockpit() as user:
        await user.press("7", "C", "down")
        for query in ("third", "fourth"):
            call(wren, "nexus_search", query=query)
            await user.sees(f'query="{query}"')
        await user.press("enter")
        await user.sees('"query": "first"')
