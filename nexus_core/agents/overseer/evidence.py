"""What the Overseer is shown: the records that bear on a question, fitted into the room that the model has."""

import re
from itertools import zip_longest

from nexus_core import clock
from nexus_core.agents.overseer import citations
from nexus_core.insight import plan, risks
from nexus_core.insight.budget import Section, fit
from nexus_core.knowledge import anchors, search, similarity
from nexus_core.runtime import render
from nexus_core.runtime.context import Context
from nexus_core.store.kinds import DECISION, HANDOVER, KINDS, SESSION, TASK, THOUGHT, Kind, Record
from nexus_core.store.kinds.memory import MEMORY
from nexus_core.store.kinds.overseer import ADVICE
from nexus_core.text import ends, one_line
from nexus_core.work import links, projects, sessions

_FACTS = ["task", "decision", "memory", "note", "blocker", "thought", "session", "handover", "entity", "activity"]
_MOST = 40
_VERDICTS = {
    "accepted": "The user accepted it",
    "worked": "It worked",
    "partial": "It partly worked",
    "wrong": "It was WRONG",
    "rejected": "The user REJECTED it",
}


class Evidence:
    """Read once, and then fitted to any size."""

    def __init__(
        self, ctx: Context, question: str, project: str | None, *, planning: bool, minutes: float | None = None
    ) -> None:
        self._ctx, self._project, self._question = ctx, project, question[: search.QUERY_LIMIT]
        self._where, self._params = projects.scope(ctx, project)
        self._everywhere = not self._params
        self._listed: set[str] = set()
        name = "all projects" if self._everywhere else f"the project {one_line(projects.name_of(ctx, project), 60)}"
        self._head = f"Records of {name}, on {clock.day(ctx.records.now())}."
        self._sections = [
            self._relevant(share=800 if planning else 3_000),
            self._verdicts(),
            self._tasks(minutes, share=3_500 if planning else 1_500),
            self._risks(),
            self._latest("Handover", HANDOVER, "1", 3 if self._everywhere else 1, order="r.updated_at DESC"),
            self._latest("Recent decisions", DECISION, "r.lifecycle NOT IN ('deprecated', 'reference')", 20),
            self._latest("Thoughts to resume", THOUGHT, "r.status = 'active'", 3, share=300),
            self._latest("Recent sessions", SESSION, sessions.HAS_CONTENT, 4, order=sessions.RECENT_FIRST),
            self._latest("Lately finished", TASK, "r.status = 'done'", 8, order="r.completed_at DESC", share=300),
            self._latest("Memories", MEMORY, "r.status = 'active'", 8, share=400),
        ]

    def text(self, room: int) -> str:
        """About `room` bytes, inside a block that stored text cannot close."""
        body = fit(self._sections, room - 300) or "\nNothing is recorded.\n"
        body = re.sub(r"(?i)<(?=\s*+/?\s*+records)", "(", body)
        partial = any(section.left_out for section in self._sections)
        return f"<records>\n{self._head}\n{body}{'There are more records than these.' * partial}\n</records>"

    def _entries(self, records: list[Record], width: int) -> list[str]:
        anchored = [record for record in records if record["kind"] in ("decision", "memory")]
        stale = anchors.staleness(self._ctx, anchored, quick=True)
        return [self._entry(record, width, stale.get(record["ref"], "")) for record in records]

    def _entry(self, record: Record, width: int, stale: str = "") -> str:
        kind = KINDS[record["kind"]]
        title = kind.title(record)
        parts = [f"- {one_line(record['project'], 40)}:" if self._everywhere else "-"]
        parts.append(render.line(record, width * 2 if kind is HANDOVER else width))
        more = [record[name] for name in kind.search if isinstance(record[name], str) and record[name] != title]
        parts.append(one_line(" ".join(filter(None, more)), width))
        parts.append(f"[may be stale: {one_line(stale, 100)}]" if stale else "")
        if kind is DECISION:
            chosen = [link for link in links.around(self._ctx, record, 12) if not links.is_automatic(link)]
            parts += [f"[{link['from']} {one_line(link['rel'], 30)} {link['to']}]" for link in chosen[:3]]
        return " ".join(filter(None, parts))

    def _relevant(self, share: int) -> Section:
        """Those that the question names, then its best matches by keyword and by meaning in turn."""
        ctx = self._ctx
        asked = [record for ref in citations.named(self._question)[:8] if (record := ctx.records.find(ref))]
        hits = search.search(ctx, query=self._question, kinds=_FACTS, project=self._project, limit=16)["items"]
        near = similarity.similar(ctx, self._question, [DECISION, MEMORY, TASK], self._params.get("project"), 8)
        mixed = [record for pair in zip_longest(hits, (record for record, _ in near)) for record in pair if record]
        found = {each["ref"]: each for each in (*asked, *mixed) if each.get("status") != "superseded" or each in asked}
        entries = self._entries(list(found.values()), 320)
        for index, record in enumerate(found.values()):
            # A long record can match far beyond the part that its entry shows.
            if record.get("snippet") and record["snippet"].strip("…") not in entries[index]:
                entries[index] += f" {record['snippet']}"
        self._listed.update(list(found)[:3])
        return Section("Closest to the question", "", entries, share=share)

    def _verdicts(self) -> Section:
        """Advice that nobody judged is left out: a model would only agree with itself."""
        hits = search.search(self._ctx, query=self._question, kinds=["advice"], project=self._project, limit=_MOST)
        judged = f"{self._where} AND r.verdict != 'unjudged'"
        recent = self._ctx.records.select(ADVICE, judged, self._params, order="r.updated_at DESC", limit=4)
        alike = [advice for advice in hits["items"] if advice["verdict"] != "unjudged"][:4]
        entries = [
            f"- {ref}: {_VERDICTS[advice['verdict']]}{': ' * bool(advice['note'])}{one_line(advice['note'], 200)}."
            f" Asked: {one_line(advice['question'], 100)} You said: {ends(one_line(advice['answer'], 4_000), 240)}"
            for ref, advice in {advice["ref"]: advice for advice in (*alike, *recent)}.items()
        ]
        return Section("Your earlier advice, with the user's verdict", "", entries, share=1_200)

    def _tasks(self, minutes: float | None, share: int) -> Section:
        found = plan.get_plan(self._ctx, project=self._project, minutes=minutes, limit=_MOST)
        groups = [found, *(found[name] for name in ("held", "review", "blocked", "later"))]
        entries = [self._entry(task, 140) for group in groups for task in group["items"]]
        total = sum(group["total"] for group in groups)
        self._head += f" Time and fuel: {one_line(found['summary'], 200)}"
        return Section(f"Open tasks, most pressing first ({total:,} in all)", "", entries, share=share, total=total)

    def _risks(self) -> Section:
        found = risks.get_risks(self._ctx, project=self._project, limit=12)
        entries = [
            f"- {item['severity']}: {one_line(item['project'] or '', 40) * self._everywhere} "
            f"{one_line(item['title'], 200)} {' '.join(item['refs'][:3])}".rstrip()
            for item in found["items"]
        ]
        return Section("Risks and blockers", "", entries, share=800, total=found["total"])

    def _latest(
        self, heading: str, kind: Kind, where: str, limit: int, *, order: str = "r.id DESC", share: int = 800
    ) -> Section:
        where = f"{self._where} AND {where}"
        found = self._ctx.records.select(kind, where, self._params, order=order, limit=limit)
        entries = self._entries([each for each in found if each["ref"] not in self._listed], 400 if limit < 5 else 160)
        return Section(heading, "", entries, share=share)
