import os
from typing import Annotated

import typer

from nexus_core.gateway.web import excerpts, pages
from nexus_tui.commands import options as opt
from nexus_tui.commands.output import run
from nexus_tui.commands.registry import command


def _allow_private(given: bool) -> bool:
    if given:
        os.environ["NEXUS_ALLOW_PRIVATE_ADDRESSES"] = "1"
    return given


Url = Annotated[str, typer.Argument(help="The page's address.")]
Select = Annotated[str, typer.Option("--select", help="Only the elements that match this CSS selector.")]
Format = Annotated[pages.Format, typer.Option("--format", help="The main content, every word, or the source.")]
Private = Annotated[
    bool, typer.Option("--private", help="Allow localhost and your own network, this once.", callback=_allow_private)
]


@command("Gateway")
def fetch(
    url: Url,
    format: Format = "markdown",
    select: Select = "",
    attribute: Annotated[str, typer.Option(help="Print this attribute of each element.")] = "",
    links: Annotated[bool, typer.Option("--links", help="List its links, title and headings.")] = False,
    private: Private = False,
    as_json: opt.Json = False,
) -> None:
    """Read a web page as Markdown.

    Example: `nexus fetch docs.python.org/3/library/json.html`
    """
    if links:
        run(pages.extract, as_json)(url=url, limit=excerpts.WHOLE)
    elif select or attribute:
        run(pages.scrape, as_json)(url=url, selector=select, attribute=attribute, limit=excerpts.WHOLE)
    else:
        run(pages.fetch, as_json)(url=url, format=format, max_chars=excerpts.WHOLE)
