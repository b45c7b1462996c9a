"""The record of what programs may rely on: one line for each subject, and one word for each promise about it.

`needs:NAME` is the one word that binds the caller, so it may go, and may not come to a subject that is recorded.
`any` stands for every value, and `PATH=VALUE` for one of a choice.
"""

from pathlib import Path

PATH = Path(__file__).with_name("record.txt")
HEADING = "# What programs may rely on. It only grows: run `python scripts/record_interface.py`. See record.py."
NEEDS = "needs:"


def parse(text):
    lines = (line.partition(" | ") for line in text.splitlines() if line and not line.startswith("#"))
    return {subject.removesuffix(" |"): set(words.split()) for subject, _, words in lines}


def text(interface):
    lines = (" ".join([subject, "|", *sorted(words)]) for subject, words in sorted(interface.items()))
    return "\n".join([HEADING, *lines]) + "\n"


def breaks(recorded, current):
    """What would stop a program that was written against the record."""
    found = []
    for subject, words in sorted(recorded.items()):
        if subject not in current:
            found.append(f"{subject} is gone")
            continue
        now = current[subject]
        lost = (word for word in words - now if not word.startswith(NEEDS) and not _is_widened(word, now))
        found += [f"{subject} has lost {word}" for word in sorted(lost)]
        found += [f"{subject} now {word}" for word in sorted(now - words) if word.startswith(NEEDS)]
    return found


def _is_widened(word, now):
    name, is_value, _ = word.partition("=")
    return (bool(is_value) and f"{name}=any" in now) or word.replace(":integer", ":number") in now


def news(recorded, current):
    """The subjects that differ from the record, with the words that it lacks."""
    changed = (subject for subject, words in sorted(current.items()) if recorded.get(subject) != words)
    return [" ".join([subject, *sorted(current[subject] - recorded.get(subject, set()))]) for subject in changed]


def update(path, current, *, drop=False):
    """Write the record, unless that would break a promise. Returns the breaks."""
    broken = breaks(parse(path.read_text(encoding="utf-8")), current)
    if drop or not broken:
        path.write_text(text(current), encoding="utf-8", newline="\n")
    return broken
