"""Proposed links and contradictions. The graph changes only when the person accepts one."""

from typing import Literal

from nexus_core.errors import Conflict, Forbidden, Invalid
from nexus_core.knowledge import decisions
from nexus_core.runtime import render
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.fields import LIST_LIMIT, Choice
from nexus_core.store.kinds import DECISION, Record, refs
from nexus_core.store.kinds.overseer import PROPOSAL
from nexus_core.text import one_line
from nexus_core.work import projects

EFFECTS = {
    "replaced": "Accepting it deprecates the first.",
    "contradicts": "Accepting it lists the two as a conflict, for you to settle.",
}


def with_ends(ctx: Context, proposal: Record) -> Record:
    return proposal | {end: ctx.records.get(DECISION, proposal[f"{end}_id"]) for end in ("from", "to")}


def claim(proposal: Record) -> str:
    return f"decision:{proposal['from_id']} {proposal['rel']} decision:{proposal['to_id']}"


def text(proposal: Record) -> str:
    sure = "" if proposal["confidence"] is None else f" ({proposal['confidence']:.0%} sure)"
    lines = [f"{proposal['ref']} [{proposal['status']}] {claim(proposal)}{sure}: {one_line(proposal['reason'], 300)}"]
    lines += [f"{proposal[end]['ref']} {one_line(proposal[end]['decision'], 140)}" for end in ("from", "to")]
    lines += [EFFECTS["replaced"]] * (proposal["rel"] == "replaced" and proposal["status"] == "pending")
    return "\n    ".join(lines)


@operation("nexus_list_proposals", "read", toolset="agents", text=lambda page: render.listing(page, text))
def list_proposals(
    ctx: Context,
    *,
    status: Literal["pending", "accepted", "rejected", "all"] = "pending",
    project: str | None = None,
    limit: int = 30,
    offset: int = 0,
) -> Result:
    """List the links and contradictions between decisions that a model proposed, and that wait for review."""
    where, params = projects.scope(ctx, project)
    params["status"] = Choice("pending", "accepted", "rejected", "all").clean("status", status)
    page = ctx.records.page(PROPOSAL, f"{where} AND :status IN ('all', r.status)", params, limit=limit, offset=offset)
    return page | {"items": [with_ends(ctx, proposal) for proposal in page["items"]]}


@operation("nexus_review_proposals", "write", toolset="agents")
def review(ctx: Context, *, ids: list[int], verdict: Literal["accept", "reject"]) -> Result:
    """Accept proposed links, which adds them to the graph, or reject them for good. Only the user can."""
    if not ctx.is_person:
        raise Forbidden("Only the user can review proposals.", "Ask them to run `nexus proposals`.")
    status = Choice("accept", "reject").clean("verdict", verdict) + "ed"
    if not 0 < len(ids) <= LIST_LIMIT:
        raise Invalid(f"ids has {len(ids):,} items.", f"Name from 1 to {LIST_LIMIT:,} proposals.")
    done = []
    for id in dict.fromkeys(ids):
        proposal = with_ends(ctx, ctx.records.get(PROPOSAL, id, "ids"))
        if proposal["status"] == "accepted" and status == "rejected":
            raise Conflict(f"{proposal['ref']} was accepted.", "Undo that, or remove the link: nexus_unlink_decisions.")
        if status == "accepted" and proposal["status"] != status:
            _link(ctx, proposal)
        done.append(ctx.records.update(proposal, status=status))
    if ctx.records.event.edits:
        retired = [each["from_id"] for each in done if each["rel"] == "replaced" and status == "accepted"]
        what = refs("proposal", [each["id"] for each in done]) + f": {claim(done[0])}" * (len(done) == 1)
        remark = f" (deprecated {refs('decision', retired)})" * bool(retired)
        ctx.records.event.describe(f"{status.capitalize()} {what}{remark}", done[0])
    return {"items": done, "total": len(done)}


def _link(ctx: Context, proposal: Record) -> None:
    if proposal["rel"] == "replaced" and proposal["to"]["lifecycle"] == "deprecated":
        raise Conflict(
            f"{proposal['ref']}: {proposal['to']['ref']} is deprecated by now, so neither would stand.", "Reject it."
        )
    note = f"Proposed by {proposal['model'] or 'a model'}: {proposal['reason']}".removesuffix(": ")
    decisions.link_decisions(ctx, from_=proposal["from_id"], to=proposal["to_id"], rel=proposal["rel"], note=note)
