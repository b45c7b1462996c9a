"""How often a hub's callers may ask. Each window is a minute from its first request."""

import math
import os
import time

from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter

from nexus_core.errors import Invalid, OverLimit
from nexus_core.runtime.operation import Result
from nexus_core.store.fields import shown

PER_TOKEN, OVERALL, REVEALS = 60, 600, 20
NOTED_REFUSALS = 10
"""Refused admin requests that reach the audit log in a minute, so that a flood cannot push the rest out."""


class TooOften(OverLimit):
    def __init__(self, whose: str, limit: int, seconds: float) -> None:
        super().__init__(f"{whose} limit of {limit:,} a minute is used up.", f"Try again in {math.ceil(seconds)} s.")
        self.seconds = seconds


class Rates:
    """A limit that the owner has set counts every request.

    The defaults count only calls that reach outside, since an agent's hooks alone can make 60 requests a minute.
    """

    def __init__(self) -> None:
        self._limiter = FixedWindowRateLimiter(MemoryStorage())
        self._per_token = _variable("MCP_RATE_LIMIT_PER_MINUTE")
        self._overall = _variable("MCP_GLOBAL_RATE_LIMIT_PER_MINUTE")
        self._reveals = _variable("ADMIN_KEY_REVEAL_RATE_LIMIT_PER_MINUTE") or REVEALS

    def request(self, token: Result, *, metered: bool) -> None:
        """A request that its own token's limit refuses takes nothing from the others."""
        if limit := token["rate_limit"] or self._per_token or PER_TOKEN * metered:
            self._hit("This token's", limit, token["prefix"])
        if limit := self._overall or OVERALL * metered:
            self._hit("The hub's", limit, "all")

    def reveal(self) -> None:
        self._hit("The reveal", self._reveals, "reveal")

    def may_note_refusal(self) -> bool:
        return self._limiter.hit(RateLimitItemPerMinute(NOTED_REFUSALS), "refusal")

    def _hit(self, whose: str, limit: int, key: str) -> None:
        rate = RateLimitItemPerMinute(limit)
        if not self._limiter.hit(rate, key):
            raise TooOften(whose, limit, max(self._limiter.get_window_stats(rate, key).reset_time - time.time(), 0.001))


def _variable(name: str) -> int:
    text = os.environ.get(name, "").strip()
    if text and not (text.isdecimal() and len(text) < 13 and int(text)):
        raise Invalid(f"{name} cannot be {shown(text)}.", "Use a whole number above 0.")
    return int(text or 0)
