"""Choosing a key for a request, waiting for its turn, and going on to the next when the provider refuses it.

Each key's queue is one time in the store: the moment at which it is next free. A caller moves that on by one interval
and sleeps until its own place, so all processes share one pace and are served in the order in which they came.
"""

import math
import random
import time
from collections import Counter
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import NamedTuple

from nexus_core.errors import Invalid, NexusError, OverLimit, Unavailable
from nexus_core.gateway.keys import credits, saved, wire
from nexus_core.gateway.keys.saved import Key
from nexus_core.gateway.keys.usage import Call
from nexus_core.runtime.context import Context
from nexus_core.text import count

_MARGIN = 1.05
"""Requests do not arrive as evenly as they leave."""
_BACKOFF = 0.25
_FIRST_PROBE, _LONGEST_PROBE = 1, 8
"""Seconds until a key that is needed is tried again, after a rate limit that names no time."""
_LONGEST_QUEUE = 3_600
"""Seconds. A place further off than this was taken before the clock was set back."""
_LONGEST_REST = 32 * 86_400
_BRAVE_REFUSALS = 5
_BRAVE_QUOTA_REST = 3_600
_KEYLESS = "web_search needs none with the source duckduckgo."


class Answer(NamedTuple):
    reply: wire.Reply
    key: Key


def has_keys(ctx: Context, provider: str) -> bool:
    """Whether any is in use, though it may be resting."""
    return any(key["status"] == "active" for key in saved.keys(ctx, provider))


def ask(ctx: Context, call: Call, provider: str, request: wire.Request, *, needs: float = 0) -> Answer:
    """The provider's successful reply. Keys known to have fewer credits than `needs` are passed over."""
    return _Attempts(ctx, call, provider, needs).run(request)


def charge(ctx: Context, call: Call, answer: Answer, estimate: float) -> None:
    """Count what Tavily says that a reply cost, or else its list price."""
    stated = wire.as_number(wire.as_object(answer.reply.data.get("usage")).get("credits"))
    cost = estimate if stated is None else stated
    call.tavily_credits += cost
    left = "UPDATE search_keys SET remaining_credits = max(remaining_credits - :cost, 0) WHERE id = :id RETURNING *"
    for row in ctx.db.rows(left, {"cost": cost, "id": answer.key["id"]}):
        credits.rest_if_low(ctx, call.config, dict(row))


def explain(provider: str, failure: wire.Failure) -> NexusError:
    message = f"{provider.title()} API error: {failure}."
    if failure.trouble == "request":
        return Invalid(message, "Change the arguments.")
    return Unavailable(message, "Try again in a moment.")


def retry_after(ctx: Context, failure: wire.Failure) -> float | None:
    """The header holds seconds or a date."""
    header = failure.headers.get("retry-after", "")
    if (seconds := wire.as_number(header)) is None:
        try:
            seconds = (parsedate_to_datetime(header) - ctx.clock()).total_seconds()
        except (TypeError, ValueError):
            return None
    return min(max(seconds, 0.1), _LONGEST_REST)


class _Attempts:
    def __init__(self, ctx: Context, call: Call, provider: str, needs: float) -> None:
        self.ctx, self.call, self.config, self.provider, self.needs = ctx, call, call.config, provider, needs
        self.name = provider.title()
        unlimited = provider == "brave" and self.config["brave_overflow"] == "queue"
        self.patience = _LONGEST_QUEUE if unlimited else self.config.seconds(f"{provider}_max_queue_ms")
        self.until = math.inf
        self.checked: set[int] = set()
        self.dropped: set[int] = set()
        self.probes: Counter[tuple[int, int]] = Counter()
        self.last: wire.Failure | None = None
        self.unreadable: Invalid | None = None

    def run(self, request: wire.Request) -> Answer:
        faults = refusals = 0
        wire.client(self.config, self.provider)  # Loading it later would make the request miss its place.
        self.until = time.monotonic() + self.ctx.time_left(self.patience)
        while True:
            key, secret = self._next()
            self.call.key_id = key["id"]
            try:
                reply = wire.send(self.ctx, self.config, self.provider, secret, request)
            except wire.Failure as failure:
                self.last = failure
                self._refused(key, failure)
                faults += failure.trouble == "server"
                refusals += failure.trouble == "rate"
                if failure.trouble in ("request", "timeout") or faults > self.config["search_max_retries"]:
                    raise explain(self.provider, failure) from None
                if self.provider == "brave" and refusals >= _BRAVE_REFUSALS + len(saved.keys(self.ctx, "brave")):
                    raise OverLimit(f"Brave API error: {failure}.", "Try again, or lower brave_max_qps.") from None
                if failure.trouble == "server":
                    wire.pause(self.ctx, _BACKOFF * 2 ** (faults - 1), f"Waiting to ask {self.name} again")
                continue
            self._served(key, reply)
            return Answer(reply, key)

    def _next(self) -> tuple[Key, str]:
        ctx = self.ctx
        while True:
            with ctx.db.transaction():
                key, wait = self._choose()
                unchecked = self.provider == "tavily" and key["id"] not in self.checked and credits.is_stale(ctx, key)
                place = time.time() + wait
                if placed := not unchecked and saved.status(ctx, key) == "active":
                    turn = ctx.db.value("SELECT max(turn) + 1 FROM search_keys")
                    saved.update(ctx, key, turn=turn, free_at=place + self._interval(key))
            try:
                secret = saved.secret(ctx, key)
            except Invalid as error:
                self.unreadable = error
                self.dropped.add(key["id"])
                saved.update(ctx, key, last_error=error.message)
                continue
            if unchecked:
                self.checked.add(key["id"])
                credits.check(ctx, self.config, key, secret)
                continue
            wire.pause(ctx, place - time.time(), f"Waiting for a {self.name} key")
            # Another process may have learnt something about it meanwhile.
            if placed and (not wait or self._is_ready(key)):
                return key, secret

    def _is_ready(self, key: Key) -> bool:
        rows = self.ctx.db.rows("SELECT * FROM search_keys WHERE id = :id", key)
        return any(saved.status(self.ctx, dict(row)) == "active" for row in rows)

    def _choose(self) -> tuple[Key, float]:
        """The strategy decides among the keys that are free first. Gives the seconds until then, too."""
        keys, now = saved.keys(self.ctx, self.provider), time.time()
        usable = [key for key in keys if self._could_serve(key)]
        if not any(saved.status(self.ctx, key) == "active" for key in usable):
            for key in usable:
                if key["cooldown_reason"] == "unstated":  # The length of its rest was a guess, and it is needed.
                    saved.cool(self.ctx, key, self._queue(key, now), "rate")
        waits = [(key, self._wait(key, now)) for key in usable]
        soonest = min((wait for _, wait in waits), default=math.inf)
        if soonest > max(self.until - time.monotonic(), 0):
            raise self._none_left(keys, soonest)
        first = [key for key, wait in waits if wait == soonest]
        if self.config["key_selection_strategy"] == "random":
            return random.choice(first), soonest
        return min(first, key=lambda key: key["turn"]), soonest

    def _could_serve(self, key: Key) -> bool:
        state = saved.status(self.ctx, key)
        usable = state == "active" or (state == "cooldown" and key["cooldown_reason"] in ("rate", "unstated"))
        return usable and key["id"] not in self.dropped and not self._is_short(key)

    def _is_short(self, key: Key) -> bool:
        known = key["remaining_credits"] is not None and not credits.is_stale(self.ctx, key)
        return known and key["remaining_credits"] < self.needs

    def _wait(self, key: Key, now: float) -> float:
        rest = 0.0
        if key["cooldown_until"]:
            rest = (datetime.fromisoformat(key["cooldown_until"]) - self.ctx.clock()).total_seconds()
        return max(self._queue(key, now), rest)

    def _queue(self, key: Key, now: float) -> float:
        return queue if 0 < (queue := key["free_at"] - now) < 2 * _LONGEST_QUEUE else 0

    def _interval(self, key: Key) -> float:
        rate = self.config[f"{self.provider}_max_qps"]
        if self.provider == "brave":
            if fixed := self.config.seconds("brave_min_interval_ms"):
                return fixed
            rate = rate or key["per_second"] or 1
        return _MARGIN / rate if rate else 0

    def _served(self, key: Key, reply: wire.Reply) -> None:
        self.call.providers.add(self.provider)
        with self.ctx.db.transaction():
            self.ctx.db.rows("UPDATE search_keys SET successes = successes + 1 WHERE id = :id", key)
            saved.update(self.ctx, key, last_used_at=saved.after(self.ctx, 0), last_error="")
            if self.provider == "brave":
                self.call.brave_requests += 1
                self._follow_brave(key, reply)

    def _follow_brave(self, key: Key, reply: wire.Reply | wire.Failure) -> bool:
        """Take the limits from its headers. Says whether they put the key to rest until the month is over."""
        ctx = self.ctx
        per_second, per_month = wire.brave_limit(reply.headers, "limit")
        (_, left), (_, reset) = (wire.brave_limit(reply.headers, name) for name in ("remaining", "reset"))
        if per_second and per_second != key["per_second"]:
            before = self._interval(key)
            saved.update(ctx, key, per_second=per_second)
            moved = {"id": key["id"], "by": self._interval(key) - before}
            ctx.db.rows("UPDATE search_keys SET free_at = free_at + :by WHERE id = :id", moved)
        if not per_month or left is None:  # Without a monthly limit, what remains reads 0 as well.
            return False
        saved.update(ctx, key, remaining_credits=left, total_credits=per_month, credits_checked_at=saved.after(ctx, 0))
        if not left:
            saved.cool(ctx, key, min(reset or _BRAVE_QUOTA_REST, _LONGEST_REST), "credits")
        return not left

    def _refused(self, key: Key, failure: wire.Failure) -> None:
        ctx, config, brave = self.ctx, self.config, self.provider == "brave"
        if failure.trouble in ("key", "credits"):
            self.dropped.add(key["id"])
        with ctx.db.transaction():
            if failure.trouble != "request":  # That one is no fault of the key, and can quote the query.
                saved.update(ctx, key, last_error=str(failure))
            if failure.trouble == "key":
                saved.update(ctx, key, status="invalid")
            elif brave and self._follow_brave(key, failure):
                return
            elif failure.trouble == "credits" and brave:
                saved.cool(ctx, key, _BRAVE_QUOTA_REST, "credits")
            elif failure.trouble == "credits":
                credits.rest(ctx, config, key, remaining_credits=0)
            elif failure.trouble == "rate":
                self._slow_down(key, failure)

    def _slow_down(self, key: Key, failure: wire.Failure) -> None:
        ctx, stated = self.ctx, retry_after(self.ctx, failure)
        if stated or self.provider == "brave":
            reset = min(wire.brave_limit(failure.headers, "reset")[0] or 1, 60)
            saved.cool(ctx, key, stated or max(reset, 0.1), "rate")
            return
        # The pause grows only while the key serves nobody. Losing a race to another caller starts it afresh.
        rest, streak = max(self.config.seconds("key_cooldown_ms"), 0.1), (key["id"], key["successes"])
        pause = min(_FIRST_PROBE * 2 ** min(self.probes[streak], 20), _LONGEST_PROBE, rest)
        self.probes[streak] += 1
        saved.cool(ctx, key, rest, "unstated")
        later = {"id": key["id"], "then": time.time() + pause}
        ctx.db.rows("UPDATE search_keys SET free_at = max(free_at, :then) WHERE id = :id", later)

    def _none_left(self, keys: list[Key], wait: float) -> NexusError:
        start = f"{self.name} API error: " + (f"{self.last}; " if self.last else "")
        add = f"`nexus keys add {self.provider} --label NAME`"
        active = [key for key in keys if key["status"] == "active"]
        resting = [key for key in active if saved.status(self.ctx, key) == "cooldown"]
        if wait < math.inf:
            return OverLimit(f"{start}no key is free for {math.ceil(wait):,} s.", f"Try then, or add a key with {add}.")
        if short := [key for key in active if self._is_short(key) and key not in resting]:
            most = max(key["remaining_credits"] for key in short)
            return OverLimit(
                f"{start}this may cost {self.needs:g} credits, and no key has more than {most:g}.",
                f"Ask for less, or add a key with {add}.",
            )
        if resting or (self.last and self.last.trouble == "credits"):
            return OverLimit(f"{start}every key is out of credit or resting.", f"See `nexus keys`, or add one: {add}.")
        if self.unreadable:
            return Unavailable(start + self.unreadable.message, self.unreadable.next_step)
        what = f"no key is usable: {count(len(keys), 'is', 'are')} disabled or invalid" if keys else "there is no key"
        return Unavailable(f"{start}{what}.", f"The user can add one with {add}. {_KEYLESS}")
