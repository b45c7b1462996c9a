from pathlib import Path
from typing import Annotated

import typer

from nexus_core.errors import Invalid
from nexus_core.store.fields import BODY_LIMIT
from nexus_core.workspace.sandbox import tools
from nexus_tui.commands import options as opt
from nexus_tui.commands.output import run
from nexus_tui.commands.registry import group

app = group("sandbox", "Workspace")
_LANGUAGES = {".js": "node", ".mjs": "node", ".cjs": "node", ".sh": "shell"}


@app.callback(invoke_without_command=True)
def status(ctx: typer.Context, as_json: opt.Json = False) -> None:
    """Run code in isolation, or see which there is.

    Example: `nexus sandbox`, or `nexus sandbox run try.py`
    """
    if ctx.invoked_subcommand is None:
        run(tools.status, as_json)()


@app.command("run")
def run_code(
    file: Annotated[Path | None, typer.Argument(help="The program, or - for standard input.")] = None,
    code: Annotated[str, typer.Option("--code", help="The program's text, in place of a file.")] = "",
    language: Annotated[
        str, typer.Option("--language", help="python, node or shell. Default: by the file's name, or python.")
    ] = "",
    beside: Annotated[list[Path] | None, typer.Option("--with", help="A text file to put beside it.")] = None,
    timeout: Annotated[float, typer.Option(help="Seconds.")] = tools.TIMEOUT,
    memory: Annotated[int, typer.Option(help="Megabytes.")] = tools.MEMORY_MB,
    docker: Annotated[tools.UseDocker, typer.Option(case_sensitive=False, help="on never falls back.")] = "auto",
    as_json: opt.Json = False,
) -> None:
    """Run a program in a throwaway folder. Exits with 1 unless it succeeds.

    Example: `nexus sandbox run --language node --code "console.log(6 * 7)"`
    """
    if bool(file) == bool(code):
        raise typer.BadParameter("Give a file or --code, and not both.")
    result = run(tools.run, as_json)(
        code=_whole(file) if file else code,
        language=language or _LANGUAGES.get(file.suffix.lower() if file else "", "python"),
        files={each.name: _whole(each) for each in beside or ()},
        timeout=timeout,
        memory_mb=memory,
        use_docker=docker,
    )
    if result["exit_code"] != 0:
        raise typer.Exit(1)


def _whole(file: Path) -> str:
    if len(text := opt.read_text(file)) > BODY_LIMIT:
        raise Invalid(f"{file} has more than {BODY_LIMIT:,} characters.", "Use a smaller file.")
    return text
