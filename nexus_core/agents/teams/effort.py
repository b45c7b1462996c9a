"""One call that takes several model steps: their shared budget, their record, and what is said when some fail."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from nexus_core.agents import budgets, calls, together
from nexus_core.agents.teams.members import Material, Member
from nexus_core.errors import NexusError
from nexus_core.runtime import progress
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.store.fields import Number, Text
from nexus_core.text import count, ends, one_line

TEXT_LIMIT = 200_000
WIDTH_LIMIT = 100
_SHOWN = 30_000


class Step(NamedTuple):
    """`output` and `tools` are as for `Member.ask`."""

    title: str
    member: Member
    message: str
    material: Material = ()
    output: Any = None
    tools: bool = True

    def take(self, ctx: Context, **options: Any) -> Result:
        return self.member.ask(ctx, self.message, self.material, output=self.output, tools=self.tools, **options)


class Effort:
    """Each step becomes an item with `step`, `agent` and `ok`, and then its answer or an `error`."""

    def __init__(self, ctx: Context, scope: budgets.Scope) -> None:
        self.items: list[Result] = []
        self._ctx, self._scope, self._started = ctx, scope, time.monotonic()
        self._errors: list[NexusError] = []

    def take(self, step: Step, **options: Any) -> Result:
        try:
            progress.tell(one_line(f"{step.title} ({step.member.name})", 70), 0, 0)
            with progress.streaming(lambda _: None) if step.output else _ending_its_line():
                return self._note(step, step.take(self._ctx, **options), None)
        except NexusError as error:
            if self._ctx.cancelled():
                raise
            return self._note(step, None, error)

    def take_all(self, stage: str, steps: Sequence[Step]) -> list[Result]:
        outcomes = together.run(self._ctx, steps, lambda own, step: step.take(own), stage=stage)
        return [self._note(each.item, each.value, each.error) for each in outcomes]

    def skip(self, title: str, member: Member, why: str) -> Result:
        error = {"code": "skipped", "message": why, "next_step": ""}
        self.items.append({"step": title, "agent": member.name, "ok": False, "error": error})
        return self.items[-1]

    def _note(self, step: Step, answer: Result | None, error: NexusError | None) -> Result:
        item = {"step": step.title, "agent": step.member.name, "ok": not error, **(answer or {})}
        if error:
            self._errors.append(error)
            item["error"] = error.as_json()
        self.items.append(item)
        return item

    def result(self, response: str = "", *, unfinished: str = "", **more: Any) -> Result:
        """With nothing at all to show, it raises the first error.

        Args:
            unfinished: Why it stopped short, if no failed step says so.
        """
        answered = sum(item["ok"] for item in self.items)
        if self._errors and not answered and not unfinished:
            raise self._errors[0]
        whole = answered == len(self.items) and not unfinished
        return {
            "status": "done" if whole else "partial",
            "response": response,
            "unfinished": unfinished,
            **more,
            "items": self.items,
            "total": len(self.items),
            "answered": answered,
            "latency_ms": round((time.monotonic() - self._started) * 1000),
        } | self._scope.used(self._ctx)


@contextmanager
def begin(ctx: Context, requests: int | None, tokens: int | None, cost: float | None) -> Iterator[Effort]:
    with budgets.scope(ctx, requests=requests, tokens=tokens, cost=cost) as scope:
        yield Effort(ctx, scope)


@contextmanager
def _ending_its_line() -> Iterator[None]:
    yield
    progress.emit("\n\n")


def required(name: str, value: str) -> str:
    return Text(TEXT_LIMIT, required=True).clean(name, value)


def background(context: str, title: str = "Context") -> list[tuple[str, str]]:
    return [(title, context)] if (context := Text(TEXT_LIMIT).clean(title.lower(), context)) else []


def within(name: str, value: int, most: int) -> int:
    return int(Number(1, most).clean(name, value) or 1)


def reports(items: Sequence[Result]) -> list[tuple[str, str]]:
    """Steps as material for a later one, which is told of those that failed too."""
    return [
        (f"{item['step']} ({item['agent']})", item.get("response") or f"FAILED: {item['error']['message']}")
        for item in items
    ]


def shape(**fields: Any) -> Any:
    """A pydantic model for `Step.output`. A field is a type, or a type and its default."""
    from pydantic import create_model

    return create_model("Answer", **fields)


def some(kind: Any, least: int, most: int) -> Any:
    from pydantic import conlist

    return conlist(kind, min_length=least, max_length=most)


def mark() -> Any:
    """The type of a score out of 10."""
    from pydantic import confloat

    return confloat(ge=0, le=10)


def text(result: Result, details: Sequence[str] = ()) -> str:
    """What went wrong, then the answer or else each step's, then the figures."""
    items, failures = result["items"], dict[str, list[str]]()
    for item in items:
        if not item["ok"]:
            failures.setdefault(item["error"]["message"], []).append(item["step"])
    lines = [f"Unfinished: {result['unfinished']}"] * bool(result["unfinished"])
    lines += [
        f"No answer for {one_line('; '.join(steps), 400)}: {one_line(why, 500)}" for why, steps in failures.items()
    ]
    if cut := [item["step"] for item in items if item.get("truncated")]:
        lines.append(f"Cut short at the token limit: {one_line('; '.join(cut), 400)}")
    parts = ["\n".join(lines), "\n".join(details), result["response"]]
    if not result["response"]:
        answers = [item for item in items if item["ok"] and "output" not in item]
        share = _SHOWN // max(len(answers), 1)
        parts += [f"## {item['step']} ({item['agent']})\n{ends(item['response'], share)}" for item in answers]
    agents = one_line(", ".join(dict.fromkeys(item["agent"] for item in items if item["ok"])))
    steps = f"{result['answered']} of {count(result['total'], 'step')} answered" * (result["total"] > 1)
    parts.append(f"({'; '.join(filter(None, [steps, agents, calls.describe(result)]))})")
    return "\n\n".join(filter(None, parts))
