"""Refs in a model's words. One stands only if the model was shown it and the record exists."""

import re
from collections.abc import Callable

from nexus_core.store.kinds import KINDS

_KINDS = "|".join(KINDS)
# Models also write "task #12" and "Decision 3". After other kinds, a bare number is mostly prose: "note 2 things".
_REF = re.compile(rf"(?<![a-z])(?:({_KINDS})(?::#?| ?#)|(task|decision):? )([0-9]+)", re.IGNORECASE | re.ASCII)
_UNFINISHED = re.compile(r"(?<![a-z])[a-z]++[:# ]{0,2}[0-9]*+\Z", re.IGNORECASE | re.ASCII)
_MOST = 200


def _ref(found: re.Match[str]) -> str:
    return f"{(found[1] or found[2]).lower()}:{found[3].lstrip('0') or 0}"


def named(text: str) -> list[str]:
    """The refs in a text, in order, whether or not they exist."""
    return list(dict.fromkeys(_ref(found) for found in _REF.finditer(text) if len(found[3]) <= 15))


class Checker:
    """Rewrites an answer, whole or as it streams, so that an invented ref is never shown.

    Args:
        shown: All that the model was sent.
    """

    def __init__(self, shown: str, exists: Callable[[str], object]) -> None:
        self._shown, self._exists = set(named(shown)), exists
        self.cited: list[str] = []
        self.removed: list[str] = []
        self._held = ""

    def check(self, text: str) -> str:
        return _REF.sub(self._judge, text)

    def feed(self, piece: str) -> str:
        """What can be shown now. The last word waits, since it may turn out to be a ref."""
        text = self._held + piece
        cut = found.start() if (found := _UNFINISHED.search(text)) else len(text)
        self._held = text[cut:]
        return self.check(text[:cut])

    def flush(self) -> str:
        text, self._held = self._held, ""
        return self.check(text)

    def _judge(self, found: re.Match[str]) -> str:
        ref = _ref(found)
        stands = ref in self.cited or (ref in self._shown and bool(self._exists(ref)))
        seen = self.cited if stands else self.removed
        if ref[:40] not in seen and len(seen) < _MOST:
            seen.append(ref[:40])
        return ref if stands else f"[unverified {ref.partition(':')[0]}]"
