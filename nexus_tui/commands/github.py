from typing import Annotated

import typer

from nexus_core.gateway.github import actions, code, issues
from nexus_core.gateway.web import excerpts
from nexus_tui.commands import options as opt
from nexus_tui.commands.output import run
from nexus_tui.commands.registry import group

app = group("github", "Gateway")
Repo = Annotated[str, typer.Option("--repo", "-R", help="owner/name. Default: this project's remote.")]
Number = Annotated[int | None, typer.Argument(help="Read this one.")]
State = Annotated[issues.State, typer.Option("--state", "-s", help="Which to list.")]
Branch = Annotated[str, typer.Option("--branch", "-b", help="Only this branch's.")]


@app.callback()
def github() -> None:
    """Read GitHub's issues, pull requests, files and CI runs.

    Example: `nexus github issues`, or `nexus github logs`
    """


@app.command("issues")
def list_issues(
    number: Number = None,
    state: State = "open",
    labels: Annotated[list[str] | None, typer.Option("--label", help="Only with this label.")] = None,
    repo: Repo = "",
    limit: opt.Limit = 30,
    offset: opt.Offset = 0,
    as_json: opt.Json = False,
) -> None:
    """List issues, or read one.

    Example: `nexus github issues 12`
    """
    run(issues.issues, as_json)(repo=repo, number=number, state=state, labels=labels, limit=limit, offset=offset)


@app.command()
def pr(
    number: Number = None,
    diff: Annotated[bool, typer.Option("--diff", help="Print its diff.")] = False,
    state: State = "open",
    repo: Repo = "",
    limit: opt.Limit = 30,
    offset: opt.Offset = 0,
    as_json: opt.Json = False,
) -> None:
    """List pull requests, or read one with its reviews.

    Example: `nexus github pr 7 --diff`
    """
    run(issues.pulls, as_json)(repo=repo, number=number, diff=diff, state=state, limit=limit, offset=offset)


@app.command()
def search(
    words: Annotated[list[str], typer.Argument(help="Words and qualifiers.")],
    type: Annotated[code.Kind, typer.Option("--type", help="What to look for.")] = "repositories",
    repo: Annotated[str, typer.Option("--repo", "-R", help="Only in this owner/name.")] = "",
    limit: opt.Limit = 20,
    offset: opt.Offset = 0,
    as_json: opt.Json = False,
) -> None:
    """Search GitHub.

    Example: `nexus github search --type issues database is locked`
    """
    run(code.search, as_json)(query=" ".join(words), type=type, repo=repo, limit=limit, offset=offset)


@app.command()
def file(
    path: Annotated[str, typer.Argument(help="A file or folder.")] = "",
    ref: Annotated[str, typer.Option(help="A branch, tag or commit.")] = "",
    repo: Repo = "",
    as_json: opt.Json = False,
) -> None:
    """Read a file, or list a folder.

    Example: `nexus github file README.md -R python/cpython`
    """
    run(code.content, as_json)(repo=repo, path=path, ref=ref, max_chars=excerpts.WHOLE)


@app.command()
def runs(
    run_id: Annotated[int | None, typer.Argument(help="List this run's jobs.")] = None,
    branch: Branch = "",
    status: Annotated[str, typer.Option("--status", "-s", help="Such as failure.")] = "",
    repo: Repo = "",
    limit: opt.Limit = 20,
    offset: opt.Offset = 0,
    as_json: opt.Json = False,
) -> None:
    """List CI runs.

    Example: `nexus github runs -s failure`
    """
    run(actions.runs, as_json)(repo=repo, run_id=run_id, branch=branch, status=status, limit=limit, offset=offset)


@app.command()
def logs(
    run_id: Annotated[int | None, typer.Argument(help="Default: the latest failed run.")] = None,
    job: Annotated[int | None, typer.Option(help="Default: its first failed job.")] = None,
    whole: Annotated[bool, typer.Option("--full", help="Print the whole log.")] = False,
    branch: Branch = "",
    repo: Repo = "",
    as_json: opt.Json = False,
) -> None:
    """Show why CI failed.

    Example: `nexus github logs`
    """
    offset, length = (0, excerpts.WHOLE) if whole else (None, 5_000)
    run(actions.logs, as_json)(repo=repo, run_id=run_id, job_id=job, branch=branch, offset=offset, max_chars=length)


@app.command()
def rerun(
    run_id: Annotated[int, typer.Argument(help="From `nexus github runs`.")],
    failed: Annotated[bool, typer.Option("--failed", help="Only its failed jobs.")] = False,
    repo: Repo = "",
    as_json: opt.Json = False,
) -> None:
    """Run a CI run again.

    Example: `nexus github rerun 4211 --failed`
    """
    run(actions.rerun, as_json)(repo=repo, run_id=run_id, failed_only=failed)
