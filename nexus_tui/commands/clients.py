"""Connecting clients, checking them, and handing work from one to another."""

import sys
from typing import Annotated

import typer

from nexus_core.adapters.clients import launch
from nexus_core.runtime.context import Context
from nexus_core.setup.clients import CLIENTS, setup_client
from nexus_core.text import printable, who
from nexus_tui.commands import options as opt
from nexus_tui.commands import output
from nexus_tui.commands.registry import command


@command("Set-up")
def setup(
    client: Annotated[
        str | None,
        typer.Argument(help=f"{', '.join(CLIENTS)}. Default: those installed.", autocompletion=lambda: list(CLIENTS)),
    ] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Restore the client's settings.")] = False,
    guard: Annotated[
        bool | None, typer.Option("--guard/--no-guard", help="Refuse the client's own destructive commands.")
    ] = None,
    yes: opt.Yes = False,
    as_json: opt.Json = False,
) -> None:
    """Connect coding clients to Nexus.

    Example: `nexus setup claude`
    """
    if not yes:
        with Context() as ctx:
            plan = setup_client(ctx, client=client, remove=remove, guard=guard)
        if plan["files"]:
            typer.echo(setup_client.text(plan, limit=2**31), err=as_json)
            # The diff is several screens long, so the question needs its gist beside it.
            names = " and ".join(item["client"] for item in plan["items"] if item["files"])
            gist = f"This takes Nexus out of {names}" if remove else f"This connects {names} to Nexus"
            files = "".join(f"\n  {file['path']}" for file in plan["files"])
            again = f"nexus setup {client}" if client else "nexus setup"
            back = "" if remove else f"\n`{again} --remove` takes it back."
            typer.echo(printable(f"\n{gist}, by changing:{files}{back}"), err=as_json)
            opt.confirm("Make this change?", yes)
    result = output.run(setup_client, as_json)(client=client, remove=remove, guard=guard, apply=True)
    raise typer.Exit(int(any(item["error"] for item in result["items"])))


@command("Set-up")
def doctor(as_json: opt.Json = False) -> None:
    """Check the store, clients and hooks.

    Example: `nexus doctor`
    """
    from nexus_core.setup import doctor as checks

    raise typer.Exit(0 if output.run(checks.doctor, as_json)()["ok"] else 1)


@command("Everyday")
def relay(
    client: Annotated[
        str | None,
        typer.Argument(
            help="claude, codex or gemini. Default: the one with most fuel.",
            autocompletion=lambda: list(launch.CLIENTS),
        ),
    ] = None,
    options: Annotated[list[str] | None, typer.Argument(help="After --, options for the client.")] = None,
    task: Annotated[str | None, typer.Option("--task", help="Default: what the last agent had claimed.")] = None,
    only_print: Annotated[
        bool, typer.Option("--print", "--dry-run", help="Show the command and prompt, and start nothing.")
    ] = False,
    headless: Annotated[bool, typer.Option("--headless", help="Run unattended, as it does with no terminal.")] = False,
    as_json: opt.Json = False,
) -> None:
    """Hand unfinished work to another agent.

    Example: `nexus relay codex`
    """
    from nexus_core.insight import relay as relays

    task_id = None if task is None else opt.record_id("task", task)
    with Context() as ctx:
        plan = relays.plan_relay(ctx, client=client, task_id=task_id)
        plan["command"][1:] = launch.headless(plan["client"], options or ())
        if only_print:
            output.show(relays.plan_relay, plan, as_json)
            return
        work = ", ".join(plan["tasks"]) or "the work"
        reason = f" ({plan['reason']})" if plan["reason"] else ""
        print(printable(f"Relaying {work} to {plan['client']}{reason}."), file=sys.stderr)
        if plan["age"]:
            print(f"This work was last touched {plan['age']}.", file=sys.stderr)
        if plan["still_working"]:
            print(f"{who(plan['from'])} may still be at work here. If so, stop it.", file=sys.stderr)
        terminal = sys.stdin.isatty() and sys.stdout.isatty() and not (headless or as_json)
        result = relays.carry_out(ctx, plan, options or (), interactive=terminal, quiet=as_json)
    if as_json:
        output.print_json(result)
    if result["exit_code"]:
        print(f"{plan['client']} ended with exit code {result['exit_code']}. You can relay again.", file=sys.stderr)
        raise typer.Exit(1)
