from typing import Annotated

import typer

from nexus_core.knowledge import decisions as ledger
from nexus_core.store import kinds
from nexus_tui.commands import options as opt
from nexus_tui.commands.output import run
from nexus_tui.commands.registry import command

Rationale = Annotated[str | None, typer.Option("--why", "--rationale", "--context", "-c", help="Why it was decided.")]
Alternatives = Annotated[list[str] | None, typer.Option("--alt", "-a", help="Something rejected. Repeat for more.")]
Files = Annotated[list[str] | None, typer.Option("--files", "--file", "-f", help="Paths that it is about.")]
Lifecycle = Annotated[kinds.Lifecycle | None, typer.Option("--lifecycle", case_sensitive=False, help="Its stage.")]
Confidence = Annotated[float | None, typer.Option("--confidence", help="0 to 1.")]
From = Annotated[str, typer.Argument(metavar="FROM", help="A decision's id.")]
To = Annotated[str, typer.Argument(metavar="TO", help="Another decision's id.")]


@command("Everyday")
def record(
    decision: Annotated[list[str], typer.Argument(help="What was decided.")],
    rationale: Rationale = None,
    alternatives: Alternatives = None,
    files: Files = None,
    tags: opt.Tags = None,
    lifecycle: Lifecycle = None,
    confidence: Confidence = None,
    project: opt.ProjectOrP = None,
    as_json: opt.Json = False,
) -> None:
    """Record a decision.

    Example: `nexus record "Keep money in integer cents" --why "Floats drift" -a "Decimal" -f src/ledger.py`
    """
    run(ledger.record_decision, as_json)(
        decision=" ".join(decision),
        rationale=rationale or "",
        alternatives=alternatives,
        files=opt.split(files),
        tags=opt.split(tags),
        lifecycle=lifecycle or "active",
        confidence=confidence,
        project=project,
    )


@command("Decisions")
def decisions(
    name: opt.ProjectFirst = None,
    tag: Annotated[str | None, typer.Option("--tag", "-t", help="Only those with this tag.")] = None,
    lifecycle: Lifecycle = None,
    project: opt.Project = None,
    everywhere: opt.Everywhere = False,
    limit: opt.Limit = 50,
    offset: opt.Offset = 0,
    as_json: opt.Json = False,
) -> None:
    """List decisions.

    Example: `nexus decisions --lifecycle proposed`
    """
    empty = "No decision matches." if tag or lifecycle else 'No decisions here. Add one with: nexus record "..."'
    run(ledger.list_decisions, as_json, empty=empty)(
        tag=tag, lifecycle=lifecycle, project=opt.scope(project or name, everywhere), limit=limit, offset=offset
    )


@command("Decisions")
def update_decision(
    id: Annotated[str, typer.Argument(metavar="ID", help="3 or decision:3.")],
    decision: Annotated[str | None, typer.Option("--decision", "-d", help="New wording.")] = None,
    rationale: Rationale = None,
    alternatives: Alternatives = None,
    files: Files = None,
    tags: opt.Tags = None,
    lifecycle: Lifecycle = None,
    confidence: Confidence = None,
    project: Annotated[str | None, typer.Option("--project", "-P", "-p", help="Move it to this project.")] = None,
    as_json: opt.Json = False,
) -> None:
    """Change a decision.

    Example: `nexus update-decision 3 --lifecycle deprecated`
    """
    run(ledger.update_decision, as_json)(
        id=opt.record_id("decision", id),
        decision=decision,
        rationale=rationale,
        clear_rationale=rationale is not None and not rationale.strip(),
        alternatives=alternatives,
        files=opt.split(files),
        tags=opt.split(tags),
        lifecycle=lifecycle,
        confidence=confidence,
        project=project,
    )


@command("Decisions")
def link(
    source: From,
    rel: Annotated[kinds.Relation, typer.Argument(case_sensitive=False, help="How they are related.")],
    target: To,
    note: Annotated[str, typer.Argument(help="Why they are linked.")] = "",
    as_json: opt.Json = False,
) -> None:
    """Link two decisions.

    Example: `nexus link 3 led_to 7`. With `replaced`, FROM is the old decision, and becomes deprecated.
    """
    run(ledger.link_decisions, as_json)(
        from_=opt.record_id("decision", source), to=opt.record_id("decision", target), rel=rel, note=note
    )


@command("Decisions")
def unlink(source: From, target: To, as_json: opt.Json = False) -> None:
    """Remove the links between two decisions.

    Example: `nexus unlink 3 7`
    """
    run(ledger.unlink_decisions, as_json)(from_=opt.record_id("decision", source), to=opt.record_id("decision", target))
