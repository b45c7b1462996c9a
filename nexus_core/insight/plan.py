"""The plan: what to do next and in which order, by priority, dependencies, claims and fuel. It needs no model."""

import heapq
import statistics
from collections import defaultdict
from collections.abc import Iterator

from nexus_core import clock
from nexus_core.insight import critique, fuel, fuel_readings, relay_choice
from nexus_core.runtime import render
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.runtime.render import remainder
from nexus_core.store.fields import Number
from nexus_core.store.kinds import TASK, Record, refs
from nexus_core.store.kinds.work import urgency
from nexus_core.store.records import check_window
from nexus_core.text import count, one_line
from nexus_core.work import projects

DEFAULT_MINUTES = 30
_ASIDE = {"later": "Later", "held": "Held by others", "blocked": "Cannot start", "review": "Waiting for review"}
_ASIDE_SHOWN = 5


def _plan_text(result: Result) -> str:
    lines = [result["summary"]]
    for task in result["items"]:
        lines.append(f"{task['step']}. {task['ref']} {one_line(task['title'], 160)} ({task['reason']})")
    lines += remainder(result)
    for name, heading in _ASIDE.items():
        if group := result[name]["items"]:
            lines += [f"{heading}:", *(f"- {render.line(task, 120)}" for task in group)]
            if more := result[name]["total"] - len(group):
                lines.append(f"- and {more:,} more")
    return "\n".join(lines)


@operation("nexus_get_plan", "read", toolset="insight", text=_plan_text, atomic=False)
def get_plan(
    ctx: Context,
    *,
    project: str | None = None,
    minutes: float | None = None,
    client: str | None = None,
    limit: int = 10,
    offset: int = 0,
) -> Result:
    """Plan the next stretch of work: tasks in order of priority and dependency, as far as the fuel goes.

    Args:
        minutes: The time you have, if that is less than the fuel allows.
        client: Whose fuel counts. Default: the caller's, else the one read most lately.
    """
    check_window(limit, offset)
    Number(0, 10**6, default=None, whole=False).clean("minutes", minutes)
    gauges = fuel.of_caller(ctx, client)
    runway = fuel.runway(gauges, ctx.clock())
    budget = min((each for each in (minutes, runway["minutes"]) if each is not None), default=None)
    low = [gauge for gauge in gauges if gauge["low"]]
    with ctx.db.transaction(write=False):
        board = _Board(ctx, project)
        order = board.order()
        each, basis = _minutes_per_task(ctx, project)
        if budget == 0:
            fitting = 0
        elif low:
            fitting = sum(board.is_started(id) for id in order[:1])
        else:
            fitting = len(order) if budget is None else min(max(int(budget // each), 1), len(order))
        items = [
            task | {"step": step, "estimate_minutes": each, "reason": board.reason(task)}
            for step, task in enumerate(ctx.records.load(TASK, order[:fitting][offset : offset + limit]), offset + 1)
        ]
        groups = {"later": order[fitting:], **board.aside(order)}
        aside = {
            name: {"items": ctx.records.load(TASK, ids[:_ASIDE_SHOWN]), "total": len(ids)}
            for name, ids in groups.items()
        }
        why_first = board.why_first(order[0]) if fitting else ""
    if low:
        advice = "Fuel is low: start nothing new, and write the handover."
    elif fitting and budget is not None and budget < each:
        usual, available = fuel_readings.duration(each), fuel_readings.duration(budget)
        advice = f"No whole task fits in {available}: one takes about {usual} ({basis}). Make a start on the first."
    elif fitting:
        advice = f"{count(fitting, 'task')} at about {fuel_readings.duration(each)} each ({basis})."
    else:
        advice = "There is no time for a task." if order else "No task is ready."
    # A week that is nearly spent can still hold hours of work, so a low gauge speaks for itself.
    levels = [f"{gauge['client']} {fuel_readings.describe(gauge, ctx.clock())}" for gauge in low]
    level = f"Fuel: {'; '.join(levels) or runway['basis'].removeprefix('fuel is ')}."
    summary = " ".join(filter(None, [advice, why_first, level, *_way_out(ctx, gauges)]))
    facts = {
        "project": projects.name_of(ctx, project),
        "summary": summary,
        "wrap_up": bool(low),
        "budget_minutes": budget,
    }
    return {"items": items, "total": fitting, **facts, "runway": runway, **aside}


def _way_out(ctx: Context, gauges: list[fuel_readings.Gauge]) -> Iterator[str]:
    """What to say when the client cannot go on for long."""
    client = gauges[0]["client"]
    if stop := fuel.limit_remark(gauges[0], ctx.clock()):
        yield f"{client} {stop}."
    if (stop or any(gauge["low"] for gauge in gauges)) and (other := relay_choice.spare(ctx, client)):
        yield f"`nexus relay {other}` continues there, and `nexus plan -c {other}` plans with its fuel."


def _minutes_per_task(ctx: Context, project: str | None) -> tuple[int, str]:
    """Tasks that stayed open overnight say little about how much work they were."""
    spans = [minutes for _, minutes in critique.working_minutes(ctx, project) if 1 <= minutes <= 8 * 60][:50]
    if len(spans) < 3:
        return DEFAULT_MINUTES, "a default, until three tasks have been timed"
    return round(statistics.median(spans)), f"the median of the last {len(spans)}"


class _Board:
    """The open tasks as a graph. Only the few columns that decide the order are read."""

    def __init__(self, ctx: Context, project: str | None) -> None:
        where, params = projects.scope(ctx, project)
        params |= {"now": clock.stamp(ctx.clock()), "me": ctx.records.actor}
        rows = ctx.db.rows(
            "SELECT id, status, priority, position, lease_until > :now AND claimed_by = :me AS mine,"
            " lease_until > :now AND claimed_by != :me AS held FROM tasks r"
            f" WHERE {where} AND status != 'done' ORDER BY priority DESC, position",
            params,
        )
        self._tasks = {row["id"]: dict(row) for row in rows}
        self._needs: dict[int, set[int]] = defaultdict(set)
        self._needed_by: dict[int, list[int]] = defaultdict(list)
        for id, needed in ctx.db.rows(
            """SELECT r.id, t.id FROM tasks r CROSS JOIN links l ON l."from" = 'task:' || r.id AND l.rel = 'depends_on'
            CROSS JOIN tasks t ON t.id = CAST(substr(l."to", 6) AS INTEGER)"""
            f" WHERE {where} AND r.status != 'done' AND t.status != 'done'",
            params,
        ):
            self._needs[id].add(needed)
            self._needed_by[needed].append(id)
        self._urgency = self._inherit_priorities()

    def _inherit_priorities(self) -> dict[int, tuple[int, int]]:
        """Each task's priority, raised to that of the most urgent task that waits for it; and which task that is."""
        urgency: dict[int, tuple[int, int]] = {}
        for source, task in self._tasks.items():
            pending = [source]
            while pending:
                if (id := pending.pop()) not in urgency:
                    urgency[id] = task["priority"], source
                    pending += self._needs[id]
        return urgency

    def is_started(self, id: int) -> bool:
        return self._tasks[id]["status"] == "in_progress"

    def order(self) -> list[int]:
        """Every task that the caller could get to, each after those that it waits for."""
        free = {id for id, task in self._tasks.items() if not task["held"] and task["status"] != "review"}
        waiting = {id: len(self._needs[id]) for id in free}
        ready = [self._rank(id) for id in free if not waiting[id]]
        heapq.heapify(ready)
        order = []
        while ready:
            order.append(heapq.heappop(ready)[-1])
            for id in (each for each in self._needed_by[order[-1]] if each in free):
                waiting[id] -= 1
                if not waiting[id]:
                    heapq.heappush(ready, self._rank(id))
        return order

    def _rank(self, id: int) -> tuple[bool, int, bool, float, int]:
        """The caller's own claim first. Then as for claims: half-done work before new work of the same priority."""
        task = self._tasks[id]
        return not task["mine"], -self._urgency[id][0], not self.is_started(id), task["position"], id

    def aside(self, order: list[int]) -> dict[str, list[int]]:
        groups: dict[str, list[int]] = {"held": [], "blocked": [], "review": []}
        planned = set(order)
        for id, task in self._tasks.items():
            if id not in planned:
                groups["held" if task["held"] else "review" if task["status"] == "review" else "blocked"].append(id)
        return groups

    def why_first(self, id: int) -> str:
        """A claim without an id goes by each task's own priority, so a lent one needs explaining."""
        priority, source = self._urgency[id]
        if self._tasks[id]["mine"] or priority == self._tasks[id]["priority"]:
            return ""
        return f"task:{id} is first because task:{source}, of {urgency(priority)}, needs it; claim it by its id."

    def reason(self, task: Record) -> str:
        priority, source = self._urgency[task["id"]]
        started = "you hold it" if self._tasks[task["id"]]["mine"] else "already started"
        reasons = [
            started if self.is_started(task["id"]) else "",
            f"task:{source}, of {urgency(priority)}, needs it" if priority > task["priority"] else "",
            urgency(task["priority"]) if task["priority"] else "",
            f"after {refs('task', task['blocked_by'])}" if task["blocked_by"] else "",
        ]
        return "; ".join(filter(None, reasons)) or "next on the board"
