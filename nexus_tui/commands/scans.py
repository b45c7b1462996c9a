"""Scanning files, and reviewing a diff."""

import os
from typing import Annotated

import typer

from nexus_tui.commands import options as opt
from nexus_tui.commands.output import run
from nexus_tui.commands.registry import command, group

app = group("scan", "Workspace")
Place = Annotated[str | None, typer.Argument(help="A folder or a file. Default: the whole project.")]


def _from_here(path: str | None) -> str:
    return os.path.abspath(path) if path else "."


@app.callback()
def scan() -> None:
    """Look for secrets, injection and vulnerable dependencies.

    Example: `nexus scan secrets`
    """


@app.command()
def secrets(path: Place = None, limit: opt.Limit = 200, offset: opt.Offset = 0, as_json: opt.Json = False) -> None:
    """Find keys, tokens and passwords. Exits with 1 if there are any.

    Example: `nexus scan secrets src`
    """
    from nexus_core.workspace.scans.secrets import scan_secrets

    raise typer.Exit(min(1, run(scan_secrets, as_json)(path=_from_here(path), limit=limit, offset=offset)["total"]))


@app.command()
def injection(path: Place = None, limit: opt.Limit = 200, offset: opt.Offset = 0, as_json: opt.Json = False) -> None:
    """Find text that is run as SQL, a command, code or HTML. Exits with 1 if there is any.

    Example: `nexus scan injection`
    """
    from nexus_core.workspace.scans.injection import scan_injection

    raise typer.Exit(min(1, run(scan_injection, as_json)(path=_from_here(path), limit=limit, offset=offset)["total"]))


@app.command()
def deps(path: Place = None, limit: opt.Limit = 200, offset: opt.Offset = 0, as_json: opt.Json = False) -> None:
    """Check lock files against OSV. Exits with 1 unless all was checked and is clean.

    Example: `nexus scan deps`
    """
    from nexus_core.workspace.scans.dependencies import scan_deps

    result = run(scan_deps, as_json)(path=_from_here(path), limit=limit, offset=offset)
    raise typer.Exit(0 if result["status"] == "clean" else 1)


@command("Workspace")
def review(
    base: Annotated[str | None, typer.Argument(help="A branch or a range. Default: uncommitted work.")] = None,
    staged: Annotated[bool, typer.Option("--staged", help="Only what is staged.")] = False,
    files: Annotated[
        list[str] | None, typer.Option("--files", "--file", "-f", help="Only this file or folder.")
    ] = None,
    with_deps: Annotated[bool, typer.Option("--deps", help="Check changed lock files against OSV.")] = False,
    use_model: Annotated[bool, typer.Option("--use-model", help="Ask a model for its opinion too.")] = False,
    model: Annotated[str | None, typer.Option("--model", "-m", help="Ask this model.")] = None,
    limit: opt.Limit = 200,
    offset: opt.Offset = 0,
    as_json: opt.Json = False,
) -> None:
    """Review a diff. Exits with 1 on a serious finding.

    Example: `nexus review`, or `nexus review main`
    """
    from nexus_core.agents.code_review import review_code

    chosen = [os.path.abspath(name) for name in files or ()]
    result = run(review_code, as_json)(
        base=base,
        staged=staged,
        files=chosen,
        deps=with_deps,
        use_model=use_model,
        model=model,
        limit=limit,
        offset=offset,
    )
    raise typer.Exit(0 if result["passed"] else 1)
