"""How often a hub's callers may ask. Each window is a minute from its first request."""

import math
import time

from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter

from nexus_core.errors import OverLimit
from nexus_core.gateway.keys.config import Config
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result

PER_TOKEN, OVERALL = 60, 600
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
        config = Config(Context())
        self._per_token, self._overall = config["hub_token_rate"], config["hub_total_rate"]
        self._reveals = config["hub_reveal_rate"]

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
