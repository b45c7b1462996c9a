"""The history of advice: reading it, the user's verdicts, and turning it into tasks."""

import re
from typing import Literal, get_args

from nexus_core.agents.overseer import citations, cost
from nexus_core.errors import Conflict, Forbidden, Invalid
from nexus_core.runtime import render
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.fields import Number, shown
from nexus_core.store.kinds import Record, refs
from nexus_core.store.kinds.overseer import ADVICE
from nexus_core.text import clip, count, one_line
from nexus_core.work import links, projects, tasks

Verdict = Literal["unjudged", "accepted", "worked", "partial", "wrong", "rejected"]

_STEP = re.compile(r"^[*#]{0,3} ?(?:step )?\d{1,2}[.):]\**[ \t]+(\S.*)$", re.IGNORECASE | re.MULTILINE)
_NEXT = re.compile(r"(?:^|(?<=[.!?] ))[ *#>-]{0,6}next(?: step)?\**:\**[ \t]*(\S.*)$", re.IGNORECASE | re.MULTILINE)
_EXCHANGES = 20
_MOST_STEPS = 30


def in_full(advice: Record) -> Result:
    return advice | {"steps": steps(advice)}


def steps(advice: Record) -> list[Result]:
    """A plan's numbered lines, each with the task that it is about, if it has one."""
    found = _STEP.findall(advice["answer"])[:_MOST_STEPS] if advice["mode"] == "plan" else []
    return [
        {"step": number, "text": _plain(line), "task_ref": _task_at_start(line)}
        for number, line in enumerate(found, start=1)
    ]


def _task_at_start(line: str) -> str | None:
    """ "Finish task:3" is that task. "Write the upgrade notes once task:3 is done" is new work."""
    return next((ref for ref in citations.named(" ".join(line.split()[:4])) if ref.startswith("task:")), None)


def _plain(line: str) -> str:
    return one_line(re.sub(r"\*\*|`|\(?\[unverified \w+\]\)?:?", "", line).lstrip("#*- "), 200)


def conversation(ctx: Context, advice: Record) -> list[Record]:
    """The latest exchanges that led up to this one, and itself last. A thread is named by its first one's UUID."""
    params = {"thread": advice["thread"] or advice["uuid"], "id": advice["id"]}
    where = "(r.thread = :thread OR r.uuid = :thread) AND r.id <= :id"
    return ctx.records.select(ADVICE, where, params, limit=_EXCHANGES)[::-1]


def cited_record(ctx: Context, ref: str) -> Record | None:
    """It may have been deleted since, and an imported list may hold any text."""
    return ctx.records.find(ref) if citations.named(ref) == [ref] else None


def caveats(advice: Record) -> list[str]:
    lines = [f"Unfinished: {advice['ending']}."] * (advice["ending"] != "complete")
    if removed := advice["removed"]:
        lines.append(f"Removed, as not among the records that it was shown: {one_line(', '.join(removed), 300)}.")
    return lines


def footer(advice: Record) -> str:
    judged = f"verdict: {advice['verdict']} {one_line(advice['note'])}".strip() * (advice["verdict"] != "unjudged")
    facts = filter(None, [advice["ref"], cost.describe(advice["figures"]), judged])
    return "\n".join([*caveats(advice), f"({'; '.join(facts)})"])


def text(advice: Record) -> str:
    return f"{clip(advice['answer'], 30_000)}\n{footer(advice)}"


def _list_text(page: Result) -> str:
    def show(advice: Record) -> str:
        note = f"\n    Note: {one_line(advice['note'])}" * bool(advice["note"])
        return f"{render.line(advice, 120)}\n    {one_line(advice['answer'], 240)}{note}"

    tally = ", ".join(f"{number:,} {verdict}" for verdict, number in page["verdicts"].items())
    return render.listing(page, show) + f"\nIn all: {tally}." * bool(tally)


@operation("nexus_list_advice", "read", toolset="agents", text=_list_text)
def list_advice(
    ctx: Context,
    *,
    verdict: Verdict | None = None,
    query: str = "",
    project: str | None = None,
    limit: int = 10,
    offset: int = 0,
) -> Result:
    """List the Overseer's past advice with the user's verdicts, newest first, and how often it worked.

    Args:
        query: Text that the question, answer or note holds. Start with ! for what does not.
    """
    where, params = projects.scope(ctx, project)
    rows = ctx.db.rows(f"SELECT verdict, count(*) FROM advice r WHERE {where} GROUP BY 1 ORDER BY 2 DESC, 1", params)
    if verdict:
        where += " AND r.verdict = :verdict"
        params["verdict"] = ADVICE.fields["verdict"].clean("verdict", verdict)
    if wanted := query.removeprefix("!").strip():
        holds = "instr(casefold(r.question || ' ' || r.answer || ' ' || r.note || ' ' || r.verdict), :query)"
        where += f" AND {'NOT ' * query.startswith('!')}{holds}"
        params["query"] = wanted.encode(errors="replace").decode().casefold()
    page = ctx.records.page(ADVICE, where, params, order="r.created_at DESC, r.id DESC", limit=limit, offset=offset)
    return page | {"verdicts": {row[0]: row[1] for row in rows}}


def verdict_of(word: str) -> Verdict:
    """As a person types it: any start of a verdict that fits only one."""
    verdicts: tuple[Verdict, ...] = get_args(Verdict)
    if len(found := [each for each in verdicts if each.startswith(word.strip().lower())]) != 1:
        raise Invalid(f"verdict cannot be {shown(word)}.", f"Use one of: {', '.join(verdicts)}.")
    return found[0]


@operation("nexus_judge_advice", "write", toolset="agents")
def judge(ctx: Context, *, id: int, verdict: Verdict, note: str | None = None) -> Result:
    """Give a verdict on the Overseer's advice, which its later answers take into account. Only the user can.

    Args:
        verdict: accepted: it will be followed. worked, partial or wrong: how that went. rejected: it will not be.
        note: Why. The Overseer reads this.
    """
    if not ctx.is_person:
        raise Forbidden("Only the user can judge advice.", "Ask them to run `nexus advice verdict`.")
    advice = ctx.records.get(ADVICE, id)
    advice = ctx.records.update(advice, verdict=verdict, note=advice["note"] if note is None else note)
    ctx.records.event.describe(f"Marked {advice['ref']} as {advice['verdict']}", advice)
    return advice


@operation("nexus_advice_to_tasks", "write", toolset="agents")
def to_tasks(ctx: Context, *, id: int, step: int | None = None) -> Result:
    """Make a task of the Overseer's answer, or one of each step of its plan that has none yet.

    Args:
        step: Only this step of a plan.
    """
    advice = ctx.records.get(ADVICE, id)
    if not advice["answer"].strip():
        raise Invalid(f"{advice['ref']} has no answer.", "Ask again.")
    planned = steps(advice)
    if step is not None:
        if not planned:
            raise Invalid(f"step: {advice['ref']} has no numbered steps.", "Leave step out.")
        Number(1, len(planned)).clean("step", step)
        planned = [planned[step - 1]]
    have = [task for id in advice["task_ids"] if (task := ctx.records.find(f"task:{id}"))]
    if planned:
        titles = [each["text"] for each in planned if not (each["task_ref"] and ctx.records.find(each["task_ref"]))]
        titles = [title for title in dict.fromkeys(titles) if title and title not in (task["title"] for task in have)]
    else:
        titles = [] if have else [_title(advice)]
    if not titles:
        covering = [*(task["ref"] for task in have), *(each["task_ref"] for each in planned if each["task_ref"])]
        raise Conflict(f"{advice['ref']} is on the board already.", f"See {', '.join(dict.fromkeys(covering))}.")
    description = f"From {advice['ref']}, on: {one_line(advice['question'], 300)}\n\n{clip(advice['answer'], 20_000)}"
    made = [tasks.create_task(ctx, title=title, description=description, project=advice["project"]) for title in titles]
    for task in made:
        links.connect(ctx, advice, "informs", task)
    named = refs("task", [task["id"] for task in made])
    what = f"{named} {made[0]['title']}" if len(made) == 1 else f"{count(len(made), 'task')} ({named})"
    ctx.records.event.describe(f"Created {what} from {advice['ref']}", made[0])
    return {"items": made, "total": len(made)}


def _title(advice: Record) -> str:
    """What the answer says to do next or, failing that, its first sentence."""
    lines = [*_NEXT.findall(advice["answer"])[-1:], re.split(r"(?<=[.!?])\s|\n", advice["answer"].strip())[0]]
    title = next(filter(None, map(_plain, lines)), one_line(advice["question"])).removesuffix(".")
    return title if citations.named(title.partition(" ")[0]) else title[:1].upper() + title[1:]
