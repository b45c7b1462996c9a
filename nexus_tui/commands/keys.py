import sys
from typing import Annotated, Literal

import typer

from nexus_core.gateway.keys import config, credits, exchange, manage, usage
from nexus_core.gateway.keys.saved import Provider
from nexus_core.runtime.context import Context
from nexus_core.text import printable
from nexus_tui.commands import options as opt
from nexus_tui.commands.output import print_json, run
from nexus_tui.commands.registry import group

app = group("keys", "Gateway")
Id = Annotated[str, typer.Argument(metavar="KEY", help="Its id or label.")]


@app.callback(invoke_without_command=True)
def keys(ctx: typer.Context, as_json: opt.Json = False) -> None:
    """Manage the Tavily and Brave keys behind web search, with its usage log and settings.

    Example: `nexus keys`, or `nexus keys add tavily --label work`
    """
    if ctx.invoked_subcommand is None:
        run(manage.list_keys, as_json)()


@app.command("list")
def list_(
    provider: Annotated[Provider | None, typer.Argument(case_sensitive=False, help="Only its keys.")] = None,
    limit: opt.Limit = 200,
    offset: opt.Offset = 0,
    as_json: opt.Json = False,
) -> None:
    """List the keys, masked, with their status and credits.

    Example: `nexus keys list brave`
    """
    run(manage.list_keys, as_json)(provider=provider, limit=limit, offset=offset)


@app.command()
def add(
    provider: Annotated[Provider, typer.Argument(case_sensitive=False, help="Who issued it.")],
    label: Annotated[str, typer.Option("--label", help="A name to know it by.")] = "",
    as_json: opt.Json = False,
) -> None:
    """Add a key. It is read from standard input, so that it stays out of the shell's history.

    Example: `nexus keys add tavily --label work < key.txt`
    """
    if sys.stdin.isatty():
        secret = typer.prompt("Key", hide_input=True, err=True)
    else:
        secret = sys.stdin.buffer.read(10_000).decode(errors="replace")
    run(manage.add_key, as_json)(provider=provider, secret=secret, label=label)


@app.command()
def enable(id: Id, as_json: opt.Json = False) -> None:
    """Use a key again, whether it was disabled, resting or refused.

    Example: `nexus keys enable work`
    """
    run(manage.update_key, as_json)(id=id, status="active")


@app.command()
def disable(id: Id, as_json: opt.Json = False) -> None:
    """Keep a key, and stop using it.

    Example: `nexus keys disable work`
    """
    run(manage.update_key, as_json)(id=id, status="disabled")


@app.command()
def delete(id: Id, yes: opt.Yes = False, as_json: opt.Json = False) -> None:
    """Delete a key for good.

    Example: `nexus keys delete work`
    """
    opt.confirm(f"Delete the key {printable(id)}? This cannot be undone.", yes)
    run(manage.remove_key, as_json)(id=id)


@app.command()
def reveal(id: Id, as_json: opt.Json = False) -> None:
    """Print a key in clear. The audit log records it.

    Example: `nexus keys reveal work`
    """
    run(manage.reveal_key, as_json)(id=id)


@app.command()
def refresh(
    id: Annotated[str, typer.Argument(metavar="[KEY]", help="Its id or label. Default: all.")] = "",
    as_json: opt.Json = False,
) -> None:
    """Ask Tavily how many credits are left.

    Example: `nexus keys refresh`
    """
    if run(credits.refresh_credits, as_json)(id=id)["failed"]:
        raise typer.Exit(1)


@app.command("import")
def import_(path: Annotated[str, typer.Argument(help="The JSON file.")], as_json: opt.Json = False) -> None:
    """Add the keys from an export of mcp-nexus or Nexus.

    Example: `nexus keys import mcp-nexus-keys.json`
    """
    if run(exchange.import_keys, as_json)(path=path)["errors"]:
        raise typer.Exit(1)


@app.command()
def export(
    path: Annotated[str, typer.Argument(help="The file to write, or - for standard output.")],
    replace: opt.Replace = False,
    as_json: opt.Json = False,
) -> None:
    """Write the keys out in clear, in mcp-nexus's format. The audit log records it.

    Example: `nexus keys export keys.json`
    """
    if path != "-":
        run(exchange.export_keys, as_json)(path=path, overwrite=replace)
        return
    with Context() as ctx:
        result = exchange.export_keys(ctx)
    print_json(result["document"])
    if "warning" in result:
        print(printable(result["warning"]), file=sys.stderr)


@app.command("usage")
def usage_(
    summary: Annotated[bool, typer.Option("--summary", help="Totals, cost and top queries.")] = False,
    tool: Annotated[str, typer.Option(help="Only this tool's calls.")] = "",
    outcome: Annotated[Literal["success", "error"] | None, typer.Option(help="Only these calls.")] = None,
    token: Annotated[str, typer.Option(help="Only calls with the access token that has this name or prefix.")] = "",
    since: Annotated[str, typer.Option(help="An ISO date or time.")] = "",
    until: Annotated[str, typer.Option(help="An ISO date or time.")] = "",
    clear: Annotated[bool, typer.Option("--clear", help="Erase the whole log.")] = False,
    yes: opt.Yes = False,
    limit: opt.Limit = 50,
    offset: opt.Offset = 0,
    as_json: opt.Json = False,
) -> None:
    """Show who searched for what, and what it cost.

    Example: `nexus keys usage --summary --since 2026-03-01`
    """
    if ((clear or summary) and (tool or outcome or token)) or (clear and (since or until or summary)):
        raise typer.BadParameter("--clear takes no filter, and --summary only --since and --until.")
    if clear:
        opt.confirm("Erase the whole usage log? This cannot be undone.", yes)
        run(usage.clear, as_json)(confirm=True)
    elif summary:
        run(usage.summarize, as_json)(since=since, until=until)
    else:
        run(usage.list_usage, as_json)(
            tool=tool, outcome=outcome, token_prefix=token, since=since, until=until, limit=limit, offset=offset
        )


@app.command()
def settings(
    changes: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME=VALUE]...", help="An empty value restores the default.")
    ] = None,
    as_json: opt.Json = False,
) -> None:
    """Show or change the settings of search, fetching and the hub.

    Example: `nexus keys settings search_source_mode=combined`
    """
    if not changes:
        run(config.show, as_json)()
    elif all("=" in change for change in changes):
        run(config.change, as_json)(settings=dict(change.split("=", 1) for change in changes))
    else:
        raise typer.BadParameter("Write each as NAME=VALUE.")
