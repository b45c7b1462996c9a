from typing import Annotated, Any

import typer

from nexus_core.gateway.browsers import browsing, sessions
from nexus_core.gateway.web import excerpts
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Operation
from nexus_tui.commands import options as opt
from nexus_tui.commands import output
from nexus_tui.commands.fetch import Private, Select
from nexus_tui.commands.registry import command


@command("Gateway")
def browse(
    url: Annotated[str, typer.Argument(help="The page. Without it, show which browsers are ready.")] = "",
    wait_for: Annotated[str, typer.Option(help="A selector that must appear first.")] = "",
    click: Annotated[list[str] | None, typer.Option("--click", help="A selector, or text=Words. Repeats.")] = None,
    screenshot: Annotated[str, typer.Option("--screenshot", "-o", help="Save a picture as this .png or .jpg.")] = "",
    full_page: Annotated[bool, typer.Option("--full", help="Picture the whole page.")] = False,
    select: Select = "",
    format: Annotated[browsing.Format, typer.Option("--format", help="What to print.")] = "markdown",
    private: Private = False,
    as_json: opt.Json = False,
) -> None:
    """Read, click or picture a page in a real browser.

    Example: `nexus browse localhost:3000 --private --click text=Save -o page.png`
    """
    if not url:
        output.run(browsing.status, as_json)()
        return
    last: Operation[Any]
    arguments: dict[str, Any]
    if screenshot:
        last, arguments = browsing.screenshot, {"path": screenshot, "selector": select, "full_page": full_page}
    elif select:
        last, arguments = browsing.extract, {"selector": select, "limit": excerpts.WHOLE}
    else:
        last, arguments = browsing.browse, {"format": format, "max_chars": excerpts.WHOLE}
    with Context(foreground=True) as ctx, output.showing_progress():
        try:
            browsing.browse(ctx, url=url, wait_for=wait_for, format="html")
            for selector in click or ():
                browsing.click(ctx, selector=selector)
            result = last(ctx, **arguments)
        finally:
            sessions.close()
    result |= {"warning": " ".join(dict.fromkeys(ctx.warnings))} if ctx.warnings else {}
    output.show(last, result, as_json)
