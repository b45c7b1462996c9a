import json
import sys
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from nexus_core.errors import Cancelled, Invalid, NexusError
from nexus_core.runtime import catalog, failures
from nexus_core.runtime.context import Context
from nexus_core.text import one_line
from nexus_tui.commands import options as opt
from nexus_tui.commands import output
from nexus_tui.commands.registry import command

LINE_LIMIT = 16 * 2**20


@command("Scripts")
def call(
    tool: Annotated[
        str | None, typer.Argument(help="A name from `nexus tools`.", autocompletion=lambda: list(catalog.entries()))
    ] = None,
    args: Annotated[str, typer.Option("--args", help="The arguments, as a JSON object.")] = "{}",
    batch: Annotated[bool, typer.Option("--batch", help='Answer each stdin line of {"tool", "args"}.')] = False,
    as_json: opt.Json = False,
) -> None:
    """Run any operation by name.

    Example: `nexus call nexus_create_task --args '{"title": "Fix login"}' --json`
    """
    from nexus_core.runtime import dispatch

    if batch == (tool is not None):
        raise typer.BadParameter("Give either TOOL or --batch.")
    with Context(foreground=True) as ctx:
        if tool is None:
            for line in _lines():
                print(json.dumps(_answer(ctx, line)), flush=True)
            return
        try:
            arguments = dispatch.parse(args, "--args")
        except Invalid as error:
            output.fail(error, as_json=as_json, code=2)
        try:
            with output.showing_progress(), output.showing_output():
                result = dispatch.call(ctx, tool, arguments)
        except KeyboardInterrupt:
            raise Cancelled("Cancelled.", "What had finished before is kept.") from None
        output.show(catalog.load(tool), result, as_json)
        if not as_json and (aside := result.get("aside")):  # Apart, so that text which is JSON still parses.
            print(one_line(aside, 2_000), file=sys.stderr)


def _lines() -> Iterator[bytes]:
    """Lines that are not blank. Of one past the limit, only enough is kept to tell that it was."""
    while line := sys.stdin.buffer.readline(LINE_LIMIT + 1):
        rest = line
        while len(rest) > LINE_LIMIT and not rest.endswith(b"\n"):
            rest = sys.stdin.buffer.readline(LINE_LIMIT + 1)
        if line.strip():
            yield line


def _answer(ctx: Context, line: bytes) -> dict[str, Any]:
    from nexus_core.runtime import dispatch

    try:
        if len(line) > LINE_LIMIT:
            raise Invalid(f"The line is longer than {LINE_LIMIT // 2**20} MB.", "Split the work into several calls.")
        request = dispatch.parse(line, "The line")
        if not isinstance(request, dict) or not isinstance(request.get("tool"), str):
            raise Invalid("The line has no tool.", 'Send {"tool": NAME, "args": {...}}.')
        # A fresh view of the folder, whose repository or branch may change during a long batch.
        return {"ok": True, "result": dispatch.call(ctx.derive(), request["tool"], request.get("args"))}
    except Exception as error:  # noqa: BLE001
        known = error if isinstance(error, NexusError) else failures.record("call --batch", error)
        return {"ok": False, "error": known.as_json()}


@command("Records")
def history(
    tool: Annotated[str, typer.Argument(help="Only tools whose name contains this.")] = "",
    agent: Annotated[str, typer.Option("--agent", "-a", help="Only this caller: claude, claude:wren, user.")] = "*",
    failed: Annotated[bool, typer.Option("--failed", help="Only calls that failed.")] = False,
    limit: opt.Limit = 30,
    offset: opt.Offset = 0,
    as_json: opt.Json = False,
) -> None:
    """Show the tool calls of agents and scripts, newest first.

    Example: `nexus history cmd_execute --agent claude --failed`
    """
    from nexus_core.workspace.call_history import status_history

    output.run(status_history, as_json)(tool=tool, actor=agent, failed=failed, limit=limit, offset=offset)


@command("Scripts")
def tools(
    toolsets: Annotated[list[str] | None, typer.Option("--toolsets", help="Only these. Default: all.")] = None,
    as_json: opt.Json = False,
) -> None:
    """List every operation.

    Example: `nexus tools --toolsets core --json`
    """
    items = [catalog.public(entry) for entry in catalog.listed(opt.split(toolsets) or ["all"])]
    if as_json:
        output.print_json({"items": items, "total": len(items)})
        return
    for item in items:
        print(f"{item['name']:<28} {item['toolset']:<10} {one_line(item['description'].partition('. ')[0], 100)}")
