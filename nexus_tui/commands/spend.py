"""`nexus spend`."""

import sys
from datetime import date, timedelta
from typing import Annotated

import typer

from nexus_core.insight import spend as core
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.store.kinds import Record
from nexus_core.text import printable
from nexus_tui.commands import options as opt
from nexus_tui.commands import output
from nexus_tui.commands.output import showing_progress
from nexus_tui.commands.registry import command

_PLOTTED_DAYS = 30


@command("Fuel")
def spend(
    by: Annotated[core.By, typer.Option("--by", case_sensitive=False, help="What each row is.")] = "day",
    client: Annotated[
        core.Client | None, typer.Option("--client", "-c", case_sensitive=False, help="Only this one.")
    ] = None,
    project: Annotated[str, typer.Option("--project", "-P", help="A name or path; . is the current one.")] = "*",
    since: Annotated[str | None, typer.Option(help="The first day: 2026-03-14, today, yesterday or 7d.")] = None,
    until: Annotated[str | None, typer.Option(help="The last day.")] = None,
    limit: opt.Limit = 30,
    offset: opt.Offset = 0,
    plot: Annotated[bool | None, typer.Option(help="Draw the days. Default: in a terminal.")] = None,
    as_json: opt.Json = False,
) -> None:
    """Show exact tokens and estimated cost, from your clients' logs.

    Example: `nexus spend --by model --since 7d`
    """
    with Context() as ctx, showing_progress():
        report = core.spend(
            ctx, by=by, client=client, project=project, since=since, until=until, limit=limit, offset=offset
        )
    if as_json or not report["calls"]:
        output.show(core.spend, report, as_json)
        return
    if by == "day" and report["items"] and (sys.stdout.isatty() if plot is None else plot):
        print(_plot(report["items"]))
    if sys.stdout.isatty():
        _print_table(report)
    else:
        output.show(core.spend, report, as_json)


def _plot(items: list[Record]) -> str:
    """Cost, or tokens if any cost is unknown. Idle days keep their place."""
    import plotext  # type: ignore[import-untyped, unused-ignore]

    priced = all(item["cost_usd"] is not None for item in items)
    values = {
        date.fromisoformat(item["day"]): item["cost_usd"] if priced else sum(item[name] for name in core.TOKENS) / 1e6
        for item in items
    }
    length = min(max((max(values) - min(values)).days + 1, 7), _PLOTTED_DAYS)
    days = [max(values) - timedelta(days=back) for back in reversed(range(length))]
    figure = plotext.figure
    figure.clear()
    figure.plot_size(None, 14)
    figure.draw(figure.bar([f"{day:%m-%d}" for day in days], [values.get(day, 0) for day in days]))
    figure.title("Estimated dollars a day" if priced else "Millions of tokens a day")
    return figure.build().string(colorless=True)


def _print_table(report: Result) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False, header_style="dim")
    table.add_column(report["by"].capitalize(), overflow="fold")
    for heading in ("Input", "Output", "Cache read", "Cache write", "Est. cost"):
        table.add_column(heading, justify="right", no_wrap=True)
    rows = [(item, "") for item in report["items"]] + [(report | report["totals"] | {"label": "Total"}, "bold")]
    for row, style in rows:
        table.add_row(Text(row["label"]), *(f"{row[name]:,}" for name in core.TOKENS), core.cost_text(row), style=style)
    Console().print(table)
    print(printable("\n".join(core.remarks(report))), file=sys.stderr)
