from typing import Annotated, Literal

import typer

from nexus_core.gateway.search import research, sources, tavily
from nexus_core.runtime.context import Context
from nexus_core.text import printable
from nexus_tui.commands import options as opt
from nexus_tui.commands.output import print_json, run, showing_progress
from nexus_tui.commands.registry import group

app = group("web", "Gateway")
Words = Annotated[list[str], typer.Argument(metavar="QUERY", help="What to look for.")]
Count = Annotated[int, typer.Option("--limit", "-n", help="How many results, up to 20.")]
Site = Annotated[str, typer.Argument(help="Where to start.")]
Depth = Annotated[int, typer.Option(help="How many links deep, up to 5.")]
Pages = Annotated[int, typer.Option("--limit", "-n", help="How many pages in all.")]
About = Annotated[str, typer.Option(help="Only what is about this.")]


@app.callback()
def web() -> None:
    """Search the web, and have Tavily read, crawl or research it.

    Example: `nexus web search sqlite wal checkpoint`
    """


@app.command()
def search(
    words: Words,
    limit: Count = 10,
    page: Annotated[int, typer.Option(min=1, max=10, help="Which page of results.")] = 1,
    source: Annotated[sources.Source | None, typer.Option(metavar="NAME", help="duckduckgo, or a source mode.")] = None,
    as_json: opt.Json = False,
) -> None:
    """Search with your Brave or Tavily keys or, without any, DuckDuckGo.

    Example: `nexus web search sqlite wal checkpoint --source combined`
    """
    run(sources.web_search, as_json)(query=" ".join(words), max_results=limit, offset=page - 1, source=source)


@app.command()
def local(words: Words, limit: Count = 10, as_json: opt.Json = False) -> None:
    """Find businesses and places with Brave.

    Example: `nexus web local bakeries in Lyon`
    """
    with Context(foreground=True) as ctx, showing_progress():
        found = sources.brave_local_search(ctx, query=" ".join(words), count=limit)
    if as_json:
        print_json(found)
    else:
        print(printable(sources.listing(found)))


@app.command()
def extract(
    urls: Annotated[list[str], typer.Argument(help="Up to 20.")], about: About = "", as_json: opt.Json = False
) -> None:
    """Have Tavily read pages.

    Example: `nexus web extract https://sqlite.org/wal.html`
    """
    result = run(tavily.tavily_extract, as_json)(urls=urls, query=about, part=0)
    if result["failed_results"]:
        raise typer.Exit(1)


@app.command()
def crawl(url: Site, depth: Depth = 1, limit: Pages = 50, about: About = "", as_json: opt.Json = False) -> None:
    """Have Tavily read a site.

    Example: `nexus web crawl https://sqlite.org --limit 10`
    """
    run(tavily.tavily_crawl, as_json)(url=url, max_depth=depth, limit=limit, instructions=about, part=0)


@app.command("map")
def map_(url: Site, depth: Depth = 1, limit: Pages = 50, about: About = "", as_json: opt.Json = False) -> None:
    """Have Tavily list a site's addresses.

    Example: `nexus web map https://sqlite.org`
    """
    run(tavily.tavily_map, as_json)(url=url, max_depth=depth, limit=limit, instructions=about, part=0)


@app.command("research")
def research_(
    words: Words,
    model: Annotated[
        Literal["mini", "pro", "auto"], typer.Option("--model", "-m", help="mini is narrow, pro broad.")
    ] = "auto",
    as_json: opt.Json = False,
) -> None:
    """Have Tavily write a report with sources. It takes minutes, and 4 to 250 credits.

    Example: `nexus web research "How do SQLite's journal modes differ?" --model mini`
    """
    run(research.tavily_research, as_json)(input=" ".join(words), model=model, part=0)


@app.command()
def ask(
    words: Words,
    model: Annotated[str, typer.Option("--model", "-m", help="A DashScope model.")] = "",
    as_json: opt.Json = False,
) -> None:
    """Have Qwen search and answer in prose. Needs DASHSCOPE_API_KEY.

    Example: `nexus web ask what is new in SQLite`
    """
    from nexus_core.agents.web_search import web_search_dashscope

    run(web_search_dashscope, as_json)(query=" ".join(words), model=model)
