"""A conversation with the Overseer, as text."""

import re
from collections.abc import Sequence
from datetime import datetime

from textual.content import Content, Span

from nexus_core import clock
from nexus_core.agents.overseer import advice, cost
from nexus_core.errors import NexusError
from nexus_core.store.kinds import Record, refs
from nexus_core.text import clip
from nexus_tui.widgets import cells
from nexus_tui.widgets.cells import HEADING, MUTED, Part

VERDICTS = {
    "unjudged": ("·", MUTED),
    "accepted": ("+", "$secondary"),
    "worked": ("✓", "$success"),
    "partial": ("~", "$warning"),
    "wrong": ("✗", "$error"),
    "rejected": ("−", "$error"),
}
_LONGEST = 20_000
_WAYS = (
    ("On this machine", "Load a model in LM Studio or Ollama. Nexus finds it, and nothing leaves the machine."),
    ("Anthropic", "Set ANTHROPIC_API_KEY, and open Nexus again."),
    ("Any OpenAI-compatible server", "Set NEXUS_LLM_URL and NEXUS_LLM_MODEL, and open Nexus again."),
)


def question(text: str) -> Part:
    return cells.line(("› ", HEADING), (clip(text, 2_000), "bold"))


def answer(text: str) -> Content:
    """Refs stand out, and Markdown's bold is shown as such. Nothing else in it has any effect."""
    pieces = re.split(r"\*\*([^*\n]+)\*\*", clip(text, _LONGEST))
    content = cells.line(*((piece, "bold" * (index % 2)) for index, piece in enumerate(pieces)))
    found = re.finditer(r"(\[unverified \w+\])|\b[a-z]+:\d+\b", content.plain)
    return content.add_spans([Span(*each.span(), "$warning" if each[1] else "underline $secondary") for each in found])


def exchanges(said: Sequence[Record], now: datetime) -> list[Part]:
    lines: list[Part] = []
    for each in said:
        facts = [each["ref"], clock.ago(each["created_at"], now), cost.describe(each["figures"])]
        lines += [question(each["question"]), answer(each["answer"])]
        lines += [(f"! {caveat}", "$warning") for caveat in advice.caveats(each)]
        lines.append(cells.joined((fact, MUTED) for fact in facts))
        if each["verdict"] != "unjudged":
            sign, style = VERDICTS[each["verdict"]]
            lines.append(cells.joined([(f"{sign} {each['verdict']}", style), clip(each["note"], 1_000)]))
        lines += [(f"→ {refs('task', each['task_ids'])}", "$success")] * bool(each["task_ids"])
        lines.append("")
    return lines


def failure(error: NexusError) -> list[Part]:
    from nexus_core.agents.models import HOW_TO_GET_ONE

    if error.next_step != HOW_TO_GET_ONE:
        return [(f"✗ {error}", "$error")]
    ways = [cells.line((f"{name}: ", "bold"), how) for name, how in _WAYS]
    return [(f"! {error.message}", "$warning"), *ways, ("`nexus agent models` shows what is found.", MUTED)]
