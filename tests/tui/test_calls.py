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
