"""Applying every rule to one action."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from nexus_core.masking import mask
from nexus_core.runtime.context import Context
from nexus_core.text import one_line
from nexus_core.workspace.guardrails import calls, commands, data_harms, file_harms, places, rule_files
from nexus_core.workspace.guardrails.harm import DESTRUCTIVE, SYSTEM, Harm
from nexus_core.workspace.guardrails.rule_files import Rules

BULK_FILES = 10
_SHOWN = 20
_RESEARCH = r"(?i)\b(?:research(?:ing)?|look(?:ing)?(?: (?:it|this|that))? up)\b"
_NEXT_STEPS = {
    DESTRUCTIVE: "Choose a way that can be undone, or ask the user to do it.",
    SYSTEM: "Keep to the project's folder, or ask the user to do it.",
    "TOKEN_BUDGET": "Write a handover and compact first.",
    "TOKEN_WARN": "Read outlines and ranges, as nexus_optimize_tokens plans them.",
    "BULK_FILE_GUARD": "Split the change, or run nexus_ghost_pass first.",
    "MEMORY_FIRST": "Try nexus_recall_memory first.",
}


class Verdict:
    """Collects what the rules find in the parts of an action."""

    def __init__(self, ctx: Context, rules: Rules, cwd: str = "") -> None:
        self._ctx, self._rules, self._where = ctx, rules, places.Places(cwd or ctx.cwd, ctx.place, ctx.home)
        self.harms: list[Harm] = []

    def action(self, text: str) -> None:
        """A command line, a statement or a sentence, whichever it is."""
        from nexus_core.workspace.guardrails import prose

        sentence = not data_harms.is_sql(text) and prose.is_prose(text)
        if not sentence or prose.may_be_command(text):
            self._code(text)
        if sentence or prose.trails_off(text):
            self._prose(text)

    def _code(self, text: str) -> None:
        text = text.strip().removeprefix("$ ")
        if data_harms.is_sql(text):
            self.harms += data_harms.sql(text)
        elif re.match(r"[\w.]+\.\w+\(|(?:import|from) \w+.*[;\n]|require\(|\[[\w.]+\]::", text):
            self._add(commands.program_harms(text, ".", self._where), text)
        elif re.fullmatch(r"(?i)flush(?:all|db)(?: a?sync)?", text):
            self.command(f"redis-cli {text}")
        else:
            self.command(text)

    def _prose(self, text: str) -> None:
        from nexus_core.workspace.guardrails import prose, prose_harms

        for clause in prose.clauses(text):
            self._ctx.check()
            for command in filter(str.strip, clause.commands()):
                self._code(command)
            self._add(prose_harms.harms(clause.words, self._where), str(clause))
            self._custom_paths(prose_harms.changed(clause.words))
            said = str(clause).lower()
            for rule in self._rules.custom:
                wanted = [*rule.phrases, *(() if clause.talks else rule.commands)]
                if any(re.search(rf"(?<!\w){re.escape(phrase.lower())}(?!\w)", said) for phrase in wanted):
                    self.harms.append(Harm(rule.message, rule.level, rule.id, str(clause)))
        if found := re.search(_RESEARCH, text):
            self.harms.append(Harm("This may be known already.", "info", "MEMORY_FIRST", found[0]))

    def command(self, text: str, *, windows: bool = False) -> None:
        for call in calls.calls(text, windows=windows):
            if any(rule_files.allows(pattern, call) for pattern in self._rules.allowed):
                continue
            self.harms += commands.harms(call, self._where)
            if self._rules.custom:
                self._custom_paths(file_harms.written(call))
            for rule in self._rules.custom:
                if any(rule_files.matches(pattern, call) for pattern in rule.commands):
                    self.harms.append(Harm(rule.message, rule.level, rule.id, str(call)))

    def files(self, names: Sequence[str]) -> None:
        paths = list(dict.fromkeys(places.spelt(name.strip()) for name in names if name.strip()))
        for path in paths:
            self._add(file_harms.writing(path, self._where), path)
        self._custom_paths(paths)
        if len(paths) > BULK_FILES:
            self.harms.append(Harm(f"It changes {len(paths):,} files at once.", "warn", "BULK_FILE_GUARD"))

    def tokens(self, count: float) -> None:
        if count > 100_000:
            self.harms.append(Harm(f"The context holds {count:,.0f} tokens, over 100,000.", "block", "TOKEN_BUDGET"))
        elif count > 70_000:
            self.harms.append(Harm(f"The context holds {count:,.0f} tokens, over 70,000.", "warn", "TOKEN_WARN"))

    def _custom_paths(self, paths: list[str]) -> None:
        if rules := [rule for rule in self._rules.custom if rule.paths]:
            spellings = [*map(self._where.inside, paths), *(path for path in paths if path.startswith("/"))]
            for rule in rules:
                self.harms += (
                    Harm(rule.message, rule.level, rule.id, at) for at in rule_files.covered(rule, spellings)
                )

    def _add(self, harms: Iterable[Harm], evidence: str) -> None:
        self.harms += (harm._replace(evidence=harm.evidence or evidence) for harm in harms)

    def result(self) -> dict[str, Any]:
        notes = list(self._notes())
        violations = [note for note in notes if note["level"] == "block"]
        warnings = [note for note in notes if note["level"] != "block"]
        score = 0 if violations else max(10, 100 - 10 * len({note["rule"] for note in warnings}))
        summary = f"{'FAIL' if violations else 'PASS'}, score {score}"
        found = {"violations": violations[:_SHOWN], "warnings": warnings[:_SHOWN]}
        return {"passed": not violations, "score": score, **found, "summary": summary}

    def _notes(self) -> Iterator[dict[str, str]]:
        for harm in {(harm.rule, harm.level, harm.message): harm for harm in self.harms}.values():
            level = self._rules.levels.get(harm.rule, harm.level)
            if level != "off":
                message, evidence = (one_line(mask(text[:2_000]), 300) for text in (harm.message, harm.evidence))
                mild = harm.rule == DESTRUCTIVE and level != "block"
                next_step = "" if mild else _NEXT_STEPS.get(harm.rule, "")
                yield {
                    "rule": harm.rule,
                    "level": level,
                    "message": message,
                    "evidence": evidence,
                    "next_step": next_step,
                }


def lines(result: dict[str, Any]) -> list[str]:
    return [
        f"{note['level']} {note['rule']}: {note['message']}"
        + f" [{note['evidence']}]" * bool(note["evidence"])
        + f" {note['next_step']}".rstrip()
        for note in (*result["violations"], *result["warnings"])
    ]
