"""The guard: before work starts, has it been done, begun or decided already?"""

from nexus_core.knowledge import conflicts, gist, similarity, standing
from nexus_core.knowledge.gist import Gist
from nexus_core.runtime import render
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store import text_index
from nexus_core.store.fields import LINE_LIMIT, Text
from nexus_core.store.kinds import DECISION, KINDS, SESSION, TASK, Record
from nexus_core.store.records import check_window
from nexus_core.store.terms import MAX_QUERY_TERMS
from nexus_core.text import one_line
from nexus_core.work import projects

POSSIBLE, LIKELY = 0.48, 0.75
_CANDIDATES = 60
_OPTIONS = 20
_BODY_WEIGHT = 0.7
_NEAR, _CLOSE = 0.5, 0.68
"""Cosines: near enough to back up a few shared words, and close enough to need none."""
_FINDINGS = {
    "done": "already done",
    "in_progress": "in progress",
    "review": "in review",
    "backlog": "already planned",
    "proposed": "proposed",
    "deprecated": "decided once, then deprecated",
}


def _hit(item: Record) -> str:
    return f"{item['match']}, {item['finding']}: {standing.line(item)} [{one_line(item['why'])}]"


def _text(page: Result) -> str:
    if not page["total"]:
        return f"Nothing like that is on record ({page['compared']})."
    return f"Check these before you start:\n{render.listing(page, _hit)}"


@operation("nexus_check_guard", "read", toolset="memory", text=_text, atomic=False)
def check_guard(ctx: Context, *, title: str, project: str | None = None, limit: int = 8, offset: int = 0) -> Result:
    """Before you start work, find tasks, decisions and sessions that already cover it.

    Args:
        title: The work, in a line.
    """
    check_window(limit, offset)
    title = Text(LINE_LIMIT, required=True).clean("title", title)
    project_id = projects.scope(ctx, project)[1].get("project")
    (asked,) = gist.of([title])
    near = similarity.similar(ctx, title, [TASK, DECISION], project_id, _CANDIDATES // 3)
    cosines = {record["ref"]: cosine for record, cosine in near}
    candidates = {record["ref"]: record for record in (*_by_words(ctx, asked, project_id), *(pair[0] for pair in near))}
    gists = gist.of([text for record in candidates.values() for text in _title_and_body(record)])
    items: list[Record] = []
    for record, heading, body in zip(candidates.values(), gists[::2], gists[1::2], strict=True):
        # A decision for one of two rivals bears on a plan to use the other.
        if record["kind"] == DECISION.name and (rivals := gist.rival_choices(asked, heading)):
            heading[rivals[0]] = heading.pop(rivals[1])
        score, shared = _overlap(asked, heading, body)
        reasons = [f"shares {', '.join(shared)}"] if shared else []
        if shared and (refused := _refused(asked, record)):
            reasons.append(f"it rejected {one_line(refused, 60)}")
            score = max(score, POSSIBLE)
        if (cosine := cosines.get(record["ref"], 0)) >= _NEAR:
            reasons.append(f"close in meaning ({cosine:.2f})")
            score = max(score, cosine if cosine >= _CLOSE else min((cosine + score) / 2 + 0.03, LIKELY - 0.01))
        if score >= POSSIBLE:
            finding = _FINDINGS.get(render.state(record), "decided" if record["kind"] == "decision" else "worked on")
            match = "likely" if score >= LIKELY else "possible"
            items.append(
                record | {"score": round(score, 2), "match": match, "finding": finding, "why": "; ".join(reasons)}
            )
    items.sort(key=lambda item: (-item["score"], item["kind"] == "session", -item["id"]))
    compared = "compared by words and by meaning" if near else "compared by words"
    return {"items": standing.flagged(ctx, items[offset : offset + limit]), "total": len(items), "compared": compared}


def _refused(asked: Gist, record: Record) -> str:
    """An option that a live decision turned down, if it is at least half of what the work is about."""
    if record["kind"] != DECISION.name or record["lifecycle"] == "deprecated":
        return ""
    options, subject = conflicts.rejected(record)[:_OPTIONS], gist.telling(asked)
    for option, named in zip(options, map(gist.telling, gist.of(options)), strict=True):
        if named and named <= subject and 2 * len(named) >= len(subject):
            return option
    return ""


def _by_words(ctx: Context, asked: Gist, project_id: int | None) -> list[Record]:
    meanings = [meaning for meaning in asked if meaning in gist.telling(asked)] or list(asked)
    # The words that were typed come first, because the index takes only so many.
    words = [asked[meaning] for meaning in meanings]
    words += [spelling for meaning in meanings for spelling in gist.spellings(asked, meaning)]
    query = " ".join(f'"{word}"' for word in list(dict.fromkeys(words))[:MAX_QUERY_TERMS])
    found = []
    for kind in (TASK, DECISION, SESSION) if query else ():
        matches, _ = text_index.search(ctx.db, query, project_id=project_id, kinds=[kind], limit=_CANDIDATES)
        found += ctx.records.load(kind, [id for _, id, _ in matches])
    # A session that only asked for the work, as the caller's own just did, has not done it.
    return [record for record in found if record["kind"] != SESSION.name or record["summary"] or record["commits"]]


def _title_and_body(record: Record) -> tuple[str, str]:
    if record["kind"] == SESSION.name:
        return record["summary"], " ".join([*record["decisions"], *record["commits"], *record["tags"]])
    detail = record["description"] if record["kind"] == TASK.name else record["rationale"]
    return KINDS[record["kind"]].title(record), " ".join([*record["tags"], *record.get("alternatives", ()), detail])


def _overlap(asked: Gist, title: Gist, body: Gist) -> tuple[float, list[str]]:
    """A score from 0 to 1, and the words behind it. It is mostly how much of the question the record covers."""
    telling = gist.telling(asked)
    if not telling:
        return float(bool(asked) and asked.keys() == title.keys()), list(asked.values())
    shared = [meaning for meaning in asked if meaning in telling and (meaning in title or meaning in body)]
    found = {meaning: 1.0 if meaning in title else _BODY_WEIGHT * (meaning in body) for meaning in asked}
    covered = sum(gist.weight(meaning) * found[meaning] for meaning in asked) / sum(map(gist.weight, asked))
    explained = sum(gist.weight(meaning) for meaning in title if meaning in asked) / (sum(map(gist.weight, title)) or 1)
    leading = 0.75 if covered > explained else 0.55
    score = leading * covered + (1 - leading) * explained
    # One word in common is a coincidence, unless it is about all that both have to say.
    if len(shared) < 2 and not (len(telling) == 1 and explained >= 0.3):
        score = min(score, POSSIBLE - 0.05)
    words = [(asked[meaning], title.get(meaning) or body[meaning]) for meaning in shared]
    return score, [ours if ours[:4] == theirs[:4] else f"{ours} ~ {theirs}" for ours, theirs in words]
