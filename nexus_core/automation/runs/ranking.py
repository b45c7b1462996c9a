"""Ranking a run's attempts. The check decides which pass; agreement, then the size of the change, orders those."""

from collections.abc import Mapping, Sequence

from nexus_core.store.kinds import Record
from nexus_core.text import count

AGREEING = 0.8
"""The share of their changed lines that two attempts must have in common."""


def changed_lines(patch: str) -> set[tuple[str, str]]:
    """Each added or removed line with its file. Spacing and position are ignored; a binary file counts by its hash."""
    found, file, index, in_hunk = set(), "", "", False
    for line in patch.split("\n"):
        if line.startswith("diff --git "):
            file, in_hunk = line, False
            found.add((file, ""))
        elif line.startswith("@@"):
            in_hunk = True
        elif in_hunk and line[:1] in "+-" and line[1:].strip():
            found.discard((file, ""))
            found.add((file, "".join(line.split())))
        elif line.startswith("index "):
            index = line
        elif line.startswith("Binary files "):
            found.add((file, index))
    return found


def is_candidate(attempt: Record) -> bool:
    return attempt["status"] in ("passed", "unchecked") and bool(attempt["work"].get("files_changed"))


def rank(attempts: Sequence[Record], patches: Mapping[int, str]) -> list[tuple[Record, list[str]]]:
    """Best first, each with the reasons for its place. `patches` has the candidates' diffs, by attempt number."""
    lines = {number: changed_lines(patch) for number, patch in patches.items()}
    allies = {
        number: [other for other, theirs in lines.items() if other != number and _agree(ours, theirs)]
        for number, ours in lines.items()
    }

    def place(attempt: Record) -> tuple[int, ...]:
        work, number = attempt["work"], attempt["number"]
        # Half-done work is small, and often passes the tests that were there before.
        standing = (not is_candidate(attempt), attempt["status"] != "passed", bool(work.get("error")))
        return *standing, -len(allies.get(number, ())), _size(attempt), work.get("files_changed", 0), number

    ordered = sorted(attempts, key=place)
    return [(attempt, _reasons(attempt, ordered[0], allies)) for attempt in ordered]


def _agree(ours: set[tuple[str, str]], theirs: set[tuple[str, str]]) -> bool:
    return len(ours & theirs) >= AGREEING * len(ours | theirs)


def _size(attempt: Record) -> int:
    return attempt["work"].get("added", 0) + attempt["work"].get("removed", 0)


def _reasons(attempt: Record, best: Record, allies: Mapping[int, list[int]]) -> list[str]:
    work, number = attempt["work"], attempt["number"]
    code = work.get("check_exit_code")
    failed = "the check ran out of time" if code is None else f"failed the check with exit code {code}"
    reasons = [{True: "passed the check", False: failed, None: "was not checked"}[work.get("check_passed")]]
    if work.get("error"):
        reasons.append(f"did not finish ({work['error']})")
    if work.get("refused"):
        reasons.append(f"was refused {count(len(work['refused']), 'tool call')} that needed approval")
    if not work.get("files_changed"):
        return [*reasons, "changed nothing"]
    if number in allies and len(allies) > 1:
        others = ", ".join(f"#{other}" for other in allies[number])
        reasons.append(f"made much the same change as {others}" if others else "agrees with no other attempt")
    size = f"changed {count(_size(attempt), 'line')} in {count(work['files_changed'], 'file')}"
    if number in allies and attempt is not best and (more := _size(attempt) - _size(best)):
        size += f", {abs(more):,} {'more' if more > 0 else 'fewer'} than #{best['number']}"
    return [*reasons, size]
