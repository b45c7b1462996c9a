"""Decisions and the typed links between them."""

import json

from nexus_core.errors import Invalid, NotFound
from nexus_core.knowledge import anchors, conflicts, graph_links, standing
from nexus_core.runtime import render
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.kinds import DECISION, Lifecycle, Record, Relation, refs
from nexus_core.store.records import given
from nexus_core.work import filters, links, projects

_WORDING = "lower(trim(substr({}, 1, 200), char(9, 10, 13, 32, 46)))"
_STANDING = ("reference", "proposed", "active", "validated")


def _recorded_text(decision: Result) -> str:
    suggestion = decision.get("memory_file")
    return decision["receipt"] + (
        f"\n\nA memory file for it, which Nexus has not written:\n{suggestion}" * bool(suggestion)
    )


@operation("nexus_record_decision", "write", toolset="spine", text=_recorded_text)
def record_decision(
    ctx: Context,
    *,
    decision: str,
    rationale: str = "",
    alternatives: list[str] | None = None,
    files: list[str] | None = None,
    tags: list[str] | None = None,
    lifecycle: Lifecycle = "active",
    confidence: float | None = None,
    project: str | None = None,
    emit_cc_memory: bool = False,
) -> Result:
    """Record a choice that later agents should respect, and why.

    Args:
        alternatives: What was rejected.
        files: Its paths, or path::symbol.
        confidence: 0 to 1.
        emit_cc_memory: Also return a Claude memory file.
    """
    fields = given(
        decision=decision,
        rationale=rationale,
        alternatives=alternatives,
        files=files,
        tags=tags,
        lifecycle=lifecycle,
        confidence=confidence,
    )
    fields = {name: DECISION.fields[name].clean(name, value) for name, value in fields.items()}
    home, event = projects.ensure(ctx, project), ctx.records.event
    if twin := _twin(ctx, home, fields):
        record = anchors.sync(ctx, ctx.records.update(twin, **_additions(ctx, twin, fields))) | {"duplicate": True}
        added = [name for name in fields if record[name] != twin[name]]
        event.announce("Already recorded as", record, f"updated its {', '.join(added)}" if added else "")
    else:
        record = anchors.sync(ctx, ctx.records.insert(DECISION, home, **fields))
        linked = [other["id"] for other in graph_links.add(ctx, record)]
        event.announce("Recorded", record, f"auto-linked to {refs('decision', linked)}" if linked else "")
        if rivals := conflicts.suspected(ctx, record):
            event.notices.append(f"may conflict with {refs('decision', rivals)}; if so, deprecate one")
    return record | ({"memory_file": _memory_file(record)} if emit_cc_memory else {})


@operation("nexus_update_decision", "write", toolset="spine")
def update_decision(
    ctx: Context,
    *,
    id: int,
    decision: str | None = None,
    rationale: str | None = None,
    alternatives: list[str] | None = None,
    files: list[str] | None = None,
    tags: list[str] | None = None,
    lifecycle: Lifecycle | None = None,
    confidence: float | None = None,
    project: str | None = None,
    clear_rationale: bool = False,
) -> Result:
    """Change a decision. A deprecated one leaves the brief. Lists replace the old ones.

    Args:
        project: Moves it there.
    """
    record = ctx.records.get(DECISION, id)
    # Agents send empty strings for what they mean to leave alone.
    rationale = (rationale or "").strip() or None
    if rationale and clear_rationale:
        raise Invalid("rationale and clear_rationale are both given.", "Give one of them.")
    fields = given(
        decision=decision or None,
        rationale="" if clear_rationale else rationale,
        alternatives=alternatives,
        files=files,
        tags=tags,
        lifecycle=lifecycle,
        confidence=confidence,
        project_id=projects.ensure(ctx, project)["id"] if project else None,
    )
    if not fields:
        raise Invalid("Nothing to update.", "Give a lifecycle, a rationale or another field besides id.")
    return anchors.sync(ctx, ctx.records.update(record, **fields))


@operation("nexus_list_decisions", "read", toolset="spine", text=lambda page: render.listing(page, standing.line))
def list_decisions(
    ctx: Context,
    *,
    project: str | None = None,
    tag: str | None = None,
    lifecycle: Lifecycle | None = None,
    limit: int = 50,
    offset: int = 0,
) -> Result:
    """List decisions, newest first."""
    where, params = filters.matching(ctx, DECISION, project, tag=tag, lifecycle=lifecycle)
    page = ctx.records.page(DECISION, where, params, limit=limit, offset=offset)
    return page | {"items": standing.flagged(ctx, page["items"])}


@operation("nexus_link_decisions", "write", toolset="spine")
def link_decisions(ctx: Context, *, from_: int, to: int, rel: Relation = "related", note: str = "") -> Result:
    """Link two decisions by id. Read it as "from led_to to" or "from depends_on to".

    Args:
        rel: replaced: from is the old one, and gets deprecated.
    """
    source, target = ctx.records.get(DECISION, from_, "from"), ctx.records.get(DECISION, to, "to")
    if source["id"] == target["id"]:
        raise Invalid("from and to are the same decision.", "Link two different decisions.")
    graph_links.drop_automatic(ctx, source, target)
    link = links.connect(ctx, source, rel, target, note)
    if rel == "replaced":
        ctx.records.update(source, lifecycle="deprecated")
    if ctx.records.event.edits:
        ctx.records.event.announce("Added", link, f"{source['ref']} is deprecated" if rel == "replaced" else "")
    return link


@operation("nexus_unlink_decisions", "write", toolset="spine")
def unlink_decisions(ctx: Context, *, from_: int, to: int, rel: Relation | None = None) -> Result:
    """Remove the links from one decision to another.

    Args:
        rel: Only the link of this type.
    """
    source, target = ctx.records.get(DECISION, from_, "from"), ctx.records.get(DECISION, to, "to")
    found = [link for link in graph_links.between(ctx, source, target) if rel in (None, link["rel"])]
    # These two read the same both ways, so nobody should have to know which way round they were made.
    found = [link for link in found if link["from"] == source["ref"] or link["rel"] in ("related", "contradicts")]
    if not found:
        raise NotFound(
            f"There is no such link from {source['ref']} to {target['ref']}.", "Get either to see its links."
        )
    for link in found:
        ctx.records.delete(link)
    return {"items": found, "total": len(found)}


def _twin(ctx: Context, project: Record, fields: Record) -> Record | None:
    """The live decision with the same wording, letter case and a final full stop aside."""
    if fields["lifecycle"] == "deprecated":
        return None
    same = f"r.project_id = :project AND {_WORDING.format('decision')} = {_WORDING.format(':text')}"
    params = {"project": project["id"], "text": fields["decision"]}
    found = ctx.records.select(DECISION, f"{same} AND r.lifecycle != 'deprecated'", params, order="+r.id")
    wording = fields["decision"].strip().rstrip(".").lower()
    return next((other for other in found if other["decision"].strip().rstrip(".").lower() == wording), None)


def _additions(ctx: Context, twin: Record, fields: Record) -> Record:
    """What saying a decision again adds to it. Nothing that it had is lost."""
    changes: Record = {name: [*twin[name], *fields[name]] for name in ("alternatives", "tags") if name in fields}
    if fields.get("files"):
        changes["files"] = [*twin["files"], *anchors.entries(ctx, twin, fields["files"])]
    changes |= given(confidence=fields.get("confidence"))
    if fields["rationale"].strip() not in twin["rationale"]:
        changes["rationale"] = f"{twin['rationale']}\n\n{fields['rationale']}".strip()
    if _STANDING.index(fields["lifecycle"]) > _STANDING.index(twin["lifecycle"]):
        changes["lifecycle"] = fields["lifecycle"]
    return changes


def _memory_file(record: Record) -> str:
    description = json.dumps(" ".join(record["decision"].split())[:200], ensure_ascii=False)
    why = f"\n\n**Why:** {record['rationale']}" if record["rationale"] else ""
    front = f"name: decision-{record['id']}\ndescription: {description}\nmetadata:\n  type: project"
    return f"---\n{front}\n---\n\n{record['decision']}{why}\n"
