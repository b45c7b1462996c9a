"""The root of the command line, and the one place where errors become messages and exit codes."""

from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from nexus_core.errors import NexusError
from nexus_core.version import __version__
from nexus_tui.commands import mistakes, output, registry, spellings


class LazyGroup(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return list(registry.index())

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        return registry.load(cmd_name) if cmd_name in registry.index() else None

    def format_help(self, ctx: Any, formatter: Any) -> None:
        from nexus_tui.commands import overview

        formatter.write(overview.text())

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        args = spellings.translated(args)
        if args[0] == "help" and not ctx.resilient_parsing:
            if len(args) == 1:
                typer.echo(ctx.get_help())
                ctx.exit()
            if args[1:] == ["all"]:
                super().format_help(ctx, ctx.make_formatter())
                ctx.exit()
            args = spellings.translated([*args[1:], "--help"])
        if args[0] not in registry.index() and not ctx.resilient_parsing:
            ctx.fail(mistakes.unknown_command(args[0], registry.index()))
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        wants_json = "--json" in ctx.args
        try:
            return super().invoke(ctx)
        except typer.BadParameter as error:
            # Only a missing argument comes with no message of its own.
            if not error.message and error.ctx:
                error.message = mistakes.example(error.ctx.command)
            raise
        except NexusError as error:
            if ctx.invoked_subcommand != "call":
                error.next_step = spellings.for_a_person(error.next_step)
            output.fail(error, as_json=wants_json)


app = typer.Typer(
    cls=LazyGroup,
    rich_markup_mode="markdown",
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.callback(invoke_without_command=True)
def nexus(
    ctx: typer.Context,
    readonly: Annotated[bool, typer.Option("--readonly", help="Open the cockpit without allowing changes.")] = False,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """One shared memory and task board for you and your coding agents. With no command, opens the cockpit."""
    if version:
        print(f"nexus {__version__}")
        raise typer.Exit
    if ctx.invoked_subcommand is None:
        from nexus_tui.commands.launch import cockpit

        cockpit(readonly=readonly)
    elif readonly:
        ctx.fail("--readonly is for the cockpit; run it with no command.")
