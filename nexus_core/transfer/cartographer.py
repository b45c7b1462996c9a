"""Cartographer's `nexus.json`. It stores whatever it is given, so values are checked and repairs are reported."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from nexus_core.errors import Invalid
from nexus_core.store.fields import shown
from nexus_core.store.kinds import (
    ACTIVITY,
    BLOCKER,
    DECISION,
    HANDOVER,
    LIFECYCLES,
    NOTE,
    RELATIONS,
    SESSION,
    TASK,
    THOUGHT,
    Kind,
    Record,
)
from nexus_core.store.kinds.memory import MEMORY
from nexus_core.store.kinds.overseer import ADVICE, PROPOSAL
from nexus_core.text import one_line
from nexus_core.transfer import board, cartographer_fuel, claude_memory, sources
from nexus_core.transfer.cartographer_projects import Names
from nexus_core.transfer.job import Item, Job, naming
from nexus_core.transfer.sources import number, text, texts, time
from nexus_core.work.links import AUTOMATIC

_OPEN_SESSIONS = 10
"""Cartographer cannot clear a blocker. It stops showing one after this many sessions."""
_ECHO_TYPES = ("task_", "decision", "thought", "session", "memory_import", "auto_summary", "graph")
_ECHOES = r"Dashboard online|Session ended|\[.*\] Handover (?:updated|deleted)"
_LEFT_OUT = {
    "gpu_history": "measurements of another machine's state",
    "_scheduledScans": "results of past scans; Nexus makes its own",
    "_sessionTiming": "Cartographer stores it in no dependable time zone",
    "_autolinkConfig": "a setting that Nexus does not have",
    "_memoryBridge": "put extra folders under [memory_sources] in config.toml",
}


def read(job: Job) -> None:
    path = sources.file_in(job.path, "nexus.json")
    data = sources.parse_json(sources.read_text(path), path)
    if not isinstance(data, dict) or data.keys().isdisjoint({"tasks", "ledger"}):
        raise Invalid(f"{path} is not Cartographer's data: it has no tasks or ledger.", "Name its nexus.json.")
    lists = (data.get(name) for name in ("tasks", "ledger", "sessions", "thoughts", "graph_edges"))
    job.expect(sum(len(rows) for rows in lists if isinstance(rows, list)))
    _Store(job, data).read()


class _Store:
    def __init__(self, job: Job, data: Record) -> None:
        self.job, self.data = job, data
        self.found: dict[tuple[str, float | None], Item] = {}
        self.cards = sources.as_object(data.get("_handovers") or {}, "_handovers")
        self.memory_files = {
            number(sources.as_object(entry, "_memoryImports"), "decisionId"): path
            for path, entry in sources.as_object(data.get("_memoryImports") or {}, "_memoryImports").items()
        }
        named: list[str] = []
        for name in ("tasks", "ledger", "sessions"):
            self._each(name, lambda row, _: named.append(text(row, "project")))
        self.names = Names(job, [*named, *self.cards])
        self.recent = (data.get("sessions") or [])[-_OPEN_SESSIONS:]
        self.completions: dict[float | None, Record] = {}

    def read(self) -> None:
        self._each("_pendingTaskCompletions", lambda row, _: self.completions.update({number(row, "task_id"): row}))
        for name, convert in (
            *(("ledger", self._decision), ("graph_edges", self._edge), ("tasks", self._task)),
            *(("sessions", self._session), ("thoughts", self._thought), ("activity", self._activity)),
            *(("scratchpads", self._scratchpad), ("bookmarks", self._bookmark), ("advice", self._advice)),
            ("_suggestedContradictions", self._suggestion),
        ):
            self._each(name, convert)
        board.line_up(self.job, [item for item in self.job.items if item.kind is TASK])
        for name, card in self.cards.items():
            with naming(where := f"handover {name}"):
                self._handover(name, sources.as_object(card), where)
        cartographer_fuel.add(self.job, self.data)
        for name, reason in _LEFT_OUT.items():
            if self.data.get(name):
                self.job.skip(name, reason)

    def _each(self, name: str, convert: Callable[[Record, str], Any]) -> None:
        for position, row in enumerate(sources.as_list(self.data.get(name), name), start=1):
            has_id = isinstance(row, dict) and "id" in row
            with naming(where := f"{name} id {shown(row['id'])}" if has_id else f"{name} item {position}"):
                convert(sources.as_object(row), where)

    def _add(self, name: str, row: Record, where: str, kind: Kind, project: str, **fields: Any) -> Item | None:
        """Cartographer issues a deleted id again, and every store counts from 1, so the key has the time too."""
        if not fields[kind.search[0]].strip():
            self.job.skip(where, "it is empty")
            return None
        created = time(row, "pushed_at") or time(row, "created_at")
        key = f"cartographer:{name}/{number(row, 'id')}/{created or text(row, 'name')}"
        if (name, number(row, "id")) in self.found:
            key += f"/{fields[kind.search[0]]}"
        item = Item(key, kind, where, {"created_at": created, "updated_at": time(row, "updated_at")} | fields, project)
        self.found.setdefault((name, number(row, "id")), item)
        self.job.add(item)
        return item

    def _decision(self, row: Record, where: str) -> None:
        if path := self.memory_files.get(number(row, "id")):
            self._memory(row, where, path)
            return
        lifecycle = text(row, "lifecycle").strip().lower() or "active"
        if lifecycle not in LIFECYCLES:
            self.job.note(where, f"lifecycle {shown(lifecycle)} is not known, so it is active")
            lifecycle = "active"
        confidence = number(row, "confidence")
        if confidence is not None and not 0 <= confidence <= 1:
            self.job.note(where, f"confidence {confidence:g} is not between 0 and 1, so it was left out")
            confidence = None
        self._add(
            *("ledger", row, where, DECISION, self.names.of(text(row, "project"), text(row, "decision"))),
            decision=text(row, "decision"),
            rationale=text(row, "context"),
            alternatives=texts(row, "alternatives"),
            tags=texts(row, "tags"),
            lifecycle="deprecated" if text(row, "deprecated").lower() in ("true", "1") else lifecycle,
            confidence=confidence,
        )

    def _memory(self, row: Record, where: str, path: str) -> None:
        """A memory file that Cartographer cut short. It gets the file's own key, so importing that later fills it."""
        try:
            if not path.lower().endswith(".md"):
                raise Invalid("It is no memory file.", "")
            item = claude_memory.memory(self.job, Path(path))
        except (Invalid, OSError, ValueError):
            self.job.note(where, "its memory file cannot be read, so this is Cartographer's shortened copy")
            title = re.sub(r"^\[\w+\] ", "", text(row, "decision"))
            body = re.sub(r"\[Imported from [^\n]{0,4096}+$", "", text(row, "context"))
            fields = {"content": f"{title}\n\n{body}".strip(), "tags": texts(row, "tags")}
            item = Item(claude_memory.key(path.replace("\0", "")), MEMORY, where, fields, abridged=True)
            item.fields["created_at"], item.initial["source"] = time(row, "created_at"), path
        item.project = (
            self.names.of_memory(path)
            or claude_memory.project_of(self.job.ctx, Path(path))
            or self.names.of(text(row, "project"))
        )
        self.found["ledger", number(row, "id")] = item
        self.job.add(item)

    def _edge(self, row: Record, where: str) -> None:
        source, target = (self.found.get(("ledger", number(row, end))) for end in ("from", "to"))
        if not source or not target:
            self.job.skip(where, f"there is no decision {shown(row.get('to' if source else 'from'))}")
            return
        if source is target:
            self.job.skip(where, "it links a decision to itself")
            return
        rel, note = text(row, "rel").strip().lower() or "related", text(row, "note")
        if rel not in RELATIONS:
            self.job.note(where, f"relation {shown(rel)} is not known, so it is related")
            rel, note = "related", f"{rel}: {note}".removesuffix(": ")
        elif note.startswith(AUTOMATIC) and rel != "related":
            self.job.note(where, f"Cartographer guessed this {rel} link, so it is only related")
            rel = "related"
        elif rel == "depends_on":
            self.job.note(where, "read as: from depends on to. Cartographer's own graph read it the other way round")
        elif rel == "replaced" and source.kind is DECISION:
            source.fields["lifecycle"] = "deprecated"
        self.job.link(source, rel, target, where, note=note, created_at=time(row, "created_at"))

    def _task(self, row: Record, where: str) -> None:
        status = board.status(self.job, where, row)
        completed = time(self.completions.get(number(row, "id"), {}), "completed_at") or time(row, "updated_at")
        files = ", ".join(texts(row, "linked_files"))
        task = self._add(
            *("tasks", row, where, TASK, self.names.of(text(row, "project"), text(row, "title"))),
            title=text(row, "title"),
            description=text(row, "description") + f"\n\nFiles: {files}" * bool(files),
            status=status,
            priority=board.priority(self.job, where, row),
            position=number(row, "sort_order"),
            completed_at=completed if status == "done" else None,
        )
        for id in texts(row, "decision_ids"):
            decision = self.found.get(("ledger", number({"decision_ids": id}, "decision_ids")))
            if task and decision and decision.kind is DECISION:
                self.job.link(task, "implements", decision, where, parent=task)
            elif task and decision:
                self.job.link(task, "related", decision, where, parent=task)
            else:
                self.job.skip(where, f"its link to decision {id} leads nowhere")

    def _session(self, row: Record, where: str) -> None:
        created = time(row, "created_at")
        session = self._add(
            *("sessions", row, where, SESSION, self.names.of(text(row, "project"))),
            summary=text(row, "summary"),
            decisions=texts(row, "decisions"),
            tags=texts(row, "tags"),
            files_touched=texts(row, "files_touched"),
        )
        if session:
            session.initial["seen_at"] = created or self.job.ctx.records.now()
            for blocker in texts(row, "blockers"):
                status = "open" if row in self.recent else "cleared"
                fields = {"text": blocker, "status": status, "session_id": session.key, "created_at": created}
                self.job.add(Item(f"{session.key}/{blocker}", BLOCKER, where, fields, session.project))

    def _thought(self, row: Record, where: str) -> None:
        task = self.found.get(("tasks", number(row, "related_task_id"))) if row.get("related_task_id") else None
        project = self.names.of(text(row, "project"))
        status, context, outcome = text(row, "status").strip().lower() or "active", text(row, "context"), ""
        if status not in ("active", "resolved", "abandoned"):
            self.job.note(where, f"status {shown(status)} is not known, so it is active")
            status = "active"
        if status == "abandoned" and "abandoned: " in context:
            context, _, outcome = context.rpartition("abandoned: ")
        self._add(
            *(
                "thoughts",
                row,
                where,
                THOUGHT,
                task.project or project if task and project == self.names.unsorted else project,
            ),
            text=text(row, "text"),
            context=context.rstrip(" |\n"),
            status=status,
            outcome=outcome,
            related_task_id=task and task.key,
            updated_at=time(row, "popped_at"),
        )

    def _activity(self, row: Record, where: str) -> None:
        message, type = text(row, "message"), text(row, "type").strip() or "system"
        if type.lower().startswith(_ECHO_TYPES) or re.match(_ECHOES, message):
            self.job.skip(where, "Cartographer's own log line about a record or about itself")
        else:
            self._add("activity", row, where, ACTIVITY, self.names.of("", message), message=message, type=type)

    def _scratchpad(self, row: Record, where: str) -> None:
        name, content, language = text(row, "name"), text(row, "content").strip(), text(row, "language").lower()
        body = content if language in ("", "markdown", "text") else f"```{language}\n{content}\n```"
        note = f"Scratchpad: {name}\n\n{body}" if content else ""
        self._add("scratchpads", row, where, NOTE, self.names.of("", f"[{name}]"), text=note)

    def _bookmark(self, row: Record, where: str) -> None:
        content = " ".join(filter(None, [text(row, "title"), text(row, "url")]))
        tags = ["bookmark", text(row, "category")]
        self._add(
            "bookmarks", row, where, MEMORY, self.names.unsorted, content=content, tags=tags, source="cartographer"
        )

    def _advice(self, row: Record, where: str) -> None:
        verdict = text(row, "outcome").strip().lower()
        if verdict not in ("worked", "partial", "wrong"):
            verdict = {"true": "accepted", "false": "rejected"}.get(text(row, "accepted").lower(), "unjudged")
        decision = self.found.get(("ledger", number(row, "decision_id"))) if row.get("decision_id") else None
        question, source = text(row, "question").strip(), text(row, "source").strip().lower()
        item = self._add(
            *("advice", row, where, ADVICE, (decision and decision.project) or self.names.of("", question)),
            question=question or (f"Cartographer's {source or 'advice'}" if text(row, "recommendation") else ""),
            answer=text(row, "recommendation"),
            mode="plan" if source == "plan" else "ask",
            verdict=verdict,
            note=text(row, "notes"),
        )
        if item and decision:
            self.job.link(item, "informs", decision, where)

    def _suggestion(self, row: Record, where: str) -> None:
        """A dismissed one comes too, so that the pair is not proposed again."""
        source, target = (self.found.get(("ledger", number(row, end))) for end in ("from_id", "to_id"))
        if not (source and target and source.kind is target.kind is DECISION) or source is target:
            self.job.skip(where, "it does not name two decisions")
            return
        confidence, created = number(row, "confidence"), time(row, "created_at")
        fields = {
            "from_id": source.key,
            "to_id": target.key,
            "rel": "contradicts",
            "confidence": confidence if confidence is not None and 0 <= confidence <= 1 else None,
            "reason": one_line(text(row, "reason"), 2_000),
            "model": one_line(text(row, "model"), 150),
            "status": {"accepted": "accepted", "dismissed": "rejected"}.get(text(row, "status").lower(), "pending"),
            "created_at": created,
            "updated_at": time(row, "decided_at"),
        }
        key = f"cartographer:suggestion/{number(row, 'id')}/{created}/{source.key}/{target.key}"
        self.job.add(Item(key, PROPOSAL, where, fields, source.project))

    def _handover(self, name: str, card: Record, where: str) -> None:
        author, content = text(card, "updated_by"), text(card, "content")
        if author.startswith("migration:"):
            self.job.skip(where, "the card that Cartographer puts in every store")
        elif not content.strip():
            self.job.skip(where, "it is empty")
        else:
            fields = {"content": content, "updated_by": author or "import", "updated_at": time(card, "updated_at")}
            project = self.names.of(name)
            item = Item(f"cartographer:handover/{project.casefold()}", HANDOVER, where, fields, project)
            # Of two cards under names of one project, the newer stands and the other is kept as a note.
            if twin := next((other for other in self.job.items if other.key == item.key), None):
                if (fields["updated_at"] or "") > (twin.fields["updated_at"] or ""):
                    twin.fields, fields = fields, twin.fields
                note = {"text": f"Earlier handover\n\n{fields['content']}", "created_at": fields["updated_at"]}
                item = Item(f"{item.key}/{name}", NOTE, where, note, project)
            self.job.add(item)
