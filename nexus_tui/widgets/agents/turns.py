"""A pool agent's conversation as text: each message, the tools that it called, its answer and what that cost."""

from datetime import datetime

from nexus_core import clock
from nexus_core.agents import calls
from nexus_core.store.kinds import Record
from nexus_core.text import clip, count, one_line
from nexus_tui.widgets import cells, transcript
from nexus_tui.widgets.agents import words
from nexus_tui.widgets.cells import MUTED, Part

_RESULT_LINES = 20


def _call(call: Record, width: int, *, results: bool) -> list[Part]:
    said, (mark, style) = call["result"], words.sign("failed" if call["failed"] else "done")
    arguments = one_line(" ".join(map(str, call["arguments"].values())), 200)
    head = cells.line(
        "  ",
        ("○", MUTED) if said is None else (mark, style),
        (f" {one_line(call['name'], 60)} ", "$secondary"),
        arguments,
    )
    lines = (said or "").splitlines()
    if results:
        rest = [f"and {count(len(lines) - _RESULT_LINES, 'more line')}"] * (len(lines) > _RESULT_LINES)
        return [head, *(cells.fit((f"  │ {line[:400]}", MUTED), width) for line in (*lines[:_RESULT_LINES], *rest))]
    outcome = count(len(lines), "line") if len(lines) > 1 and not call["failed"] else one_line(said or "")
    return [cells.fit(cells.joined([head, (outcome, "$error" if call["failed"] else MUTED)], (" → ", MUTED)), width)]


def turn(each: Record, now: datetime, width: int, *, results: bool, streamed: str = "") -> list[Part]:
    """`streamed` is all that has arrived of its replies, of which the turn holds those that are complete."""
    lines: list[Part] = [transcript.question(each["message"])]
    made = iter(each["tool_calls"])
    for step in (step for step in each["steps"] if step["role"] == "assistant"):
        lines += [transcript.answer(step["text"])] * bool(step["text"])
        streamed = streamed.lstrip("\n").removeprefix(step["text"].lstrip("\n"))
        for _ in step.get("calls", ()):
            lines += _call(next(made), width, results=results)
    if each["status"] == "running":
        return lines + [transcript.answer(streamed.lstrip("\n"))] * bool(streamed.strip())
    if each["status"] != "done":
        lines.append(words.state(each["status"], clip(each["error"], 1_000)))
    spent = calls.describe(each["figures"]) if "requests" in each["figures"] else ""
    facts = [cells.author(each["author"]), clock.ago(each["created_at"], now), spent]
    return [*lines, cells.joined((fact, MUTED) for fact in facts)]
