"""One request to a model, with all that goes around it: a free slot, a reservation, retries and the bill."""

import os
import random
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from hashlib import blake2b
from urllib.parse import urlsplit

from nexus_core.adapters import extras
from nexus_core.adapters.loopback import is_local_url
from nexus_core.adapters.model_types import Endpoint, ModelFailure, Request, Response
from nexus_core.agents import budgets, history, locks, models
from nexus_core.errors import Invalid, NexusError, OverLimit, Unavailable
from nexus_core.insight import spend_scan
from nexus_core.insight.spend_prices import FILE, Prices
from nexus_core.masking import MASK, mask
from nexus_core.runtime import progress
from nexus_core.runtime.context import Context
from nexus_core.text import one_line

STAND_IN_RATES = (10 / 1e6, 50 / 1e6)
"""Dollars a token that budgets charge a model whose family has no price: those of the dearest current models."""
LONGEST_WAIT = 60
"""Seconds. A server that asks for a longer pause is not waited for."""


@dataclass
class Usage:
    """What some requests came to. `input` leaves out cached tokens."""

    requests: int = 0
    counts: dict[str, int] = field(default_factory=lambda: dict.fromkeys(spend_scan.COUNTS[:4], 0))
    cost_usd: float | None = 0.0
    """At list prices. None if the model has no price."""
    estimated: bool = False
    """Whether some tokens were estimated, because the server did not report them."""

    def add(self, counts: Mapping[str, int], cost: float | None, *, estimated: bool) -> None:
        self.requests += 1
        self.counts = {name: number + counts.get(name, 0) for name, number in self.counts.items()}
        self.cost_usd = None if cost is None or self.cost_usd is None else round(self.cost_usd + cost, 8)
        self.estimated |= estimated


def prepare(endpoint: Endpoint) -> None:
    """Load the libraries first, so that a reply's latency is the model's own."""
    extras.need("models")
    from nexus_core.adapters import model

    model.prepare(endpoint)


def send(
    ctx: Context, endpoint: Endpoint, request: Request, response: Response, account: budgets.Account, usage: Usage
) -> None:
    """Fill in `response`. A rate limit or an overload is retried, unless part of the reply has been shown."""
    retries = int(ctx.settings.number("llm_retries", 2, 0, 10))
    for attempt in range(retries + 1):
        try:
            with _slot(ctx, endpoint):
                return _metered(ctx, endpoint, request, response, account, usage)
        except ModelFailure as failure:
            pause = failure.retry_after if failure.retry_after is not None else 2**attempt * random.uniform(0.5, 1)
            passing = failure.trouble in ("rate", "overload") and not response.text
            if not passing or attempt == retries or pause > ctx.time_left(LONGEST_WAIT):
                raise
        vars(response).update(vars(Response()))
        until = time.monotonic() + pause
        while (left := until - time.monotonic()) > 0:
            ctx.check()
            progress.tell(f"{endpoint.model} is busy; trying again in {left:.0f} s", 0, 0)
            time.sleep(min(left, 0.1))
    return None


def explain(failure: ModelFailure, endpoint: Endpoint) -> NexusError:
    detail = str(failure).replace(endpoint.key, MASK) if len(endpoint.key) > 5 else str(failure)
    wait = f"in {failure.retry_after:.0f} s" if failure.retry_after else "in a moment"
    bare = endpoint.provider == "openai" and not urlsplit(endpoint.url).path
    find = "Most servers need /v1 at the end of NEXUS_LLM_URL. " * bare + "Check its name and address"
    kind, what, next_step = {
        "key": (Unavailable, "refused the key", f"Check {models.KEYS[endpoint.provider]}."),
        "model": (Unavailable, "was not found", f"{find} with `nexus agent models`."),
        "quota": (OverLimit, "has no credit left", "Top up the account, or choose another model."),
        "rate": (OverLimit, "is rate limited", f"Ask again {wait}."),
        "overload": (Unavailable, "is overloaded or failing", f"Ask again {wait}, or choose another model."),
        "unreachable": (Unavailable, "cannot be reached", "Check that the server is running at that address."),
        "cut": (Unavailable, "broke off its reply", "Ask again. If the model is slow, raise llm_timeout."),
        "context": (Invalid, "has too small a context for this", "Send less, or use a model with a larger context."),
        "tools": (Unavailable, "cannot use tools", "Choose a model that can."),
        "rejected": (Unavailable, "could not answer", "Check that it is a chat model that supports what was sent."),
    }[failure.trouble]
    return kind(f"{endpoint.model} at {endpoint.url} {what} ({one_line(mask(detail), 300)}).", next_step)


@contextmanager
def _slot(ctx: Context, endpoint: Endpoint) -> Iterator[None]:
    """A local server shares one GPU among its requests, whichever process they come from."""
    setting, default = ("local_concurrency", 1) if endpoint.is_local else ("llm_concurrency", 0)
    slots = int(ctx.settings.number(setting, default, 0, 1_000))
    with ExitStack() as stack:
        if slots:
            server = blake2b(endpoint.url.encode(), digest_size=6).hexdigest()
            names = [f"server-{server}-{number}" for number in range(slots)]
            stack.enter_context(locks.one_of(ctx, names, f"Waiting for {endpoint.model} to be free"))
        yield


def _metered(
    ctx: Context, endpoint: Endpoint, request: Request, response: Response, account: budgets.Account, usage: Usage
) -> None:
    from nexus_core.adapters import model

    patience = ctx.settings.number("llm_timeout", 300, 0.1, 3_000)
    tariff, prompt = _Tariff(ctx, endpoint), history.request_tokens(request)
    reservation, room = budgets.reserve(
        ctx, account, tariff.model, prompt=prompt, reply=request.max_tokens, rates=tariff.rates(prompt)
    )
    shown = whole = refused = False

    def check() -> None:
        ctx.check()
        if not shown:
            progress.tell(f"Waiting for {endpoint.model}", 0, 0)

    def show(text: str) -> None:
        nonlocal shown
        shown = True
        progress.emit(text)

    try:
        model.send(endpoint, request._replace(max_tokens=room), response, patience=patience, on_text=show, check=check)
        whole = True
    except ModelFailure as failure:
        refused = failure.trouble != "cut" and not response.text and not response.usage
        raise
    finally:
        if refused:
            budgets.release(ctx, reservation)
        else:
            counts = dict(response.usage or {"input": prompt, "output": 0})
            if estimated := not (whole and response.usage):
                counts["output"] = max(counts["output"], history.tokens([response.text, response.calls]))
            cost = tariff.cost(counts)
            usage.add(counts, cost, estimated=estimated)
            with budgets.WRITING, ctx.db.transaction():
                charged = tariff.charge(counts)
                budgets.settle(ctx, reservation, tokens=sum(counts.values()), cost=charged, priced=cost is not None)
                at = int(ctx.clock().timestamp())
                spend_scan.record(ctx.db, account.name, ctx.cwd, tariff.model, at, response.usage)


class _Tariff:
    def __init__(self, ctx: Context, endpoint: Endpoint) -> None:
        own = os.path.join(ctx.home, FILE)
        self._prices = _prices(ctx.home, os.stat(own).st_mtime_ns if os.path.exists(own) else 0)
        self._day = budgets.today(ctx)
        self._writes_cache = endpoint.provider == "anthropic"
        self._on_this_machine = endpoint.provider == "openai" and is_local_url(endpoint.url)
        self.model = f"{endpoint.provider}:{endpoint.model}" if endpoint.is_local else endpoint.model

    def cost(self, counts: Mapping[str, int], prompt: int = 0, model: str = "") -> float | None:
        prompt = prompt or sum(counts.values()) - counts.get("output", 0)
        above = max((size for size in self._prices.thresholds if prompt > size), default=0)
        row = dict.fromkeys(spend_scan.COUNTS, 0) | dict(counts)
        return self._prices.cost(row | {"model": model or self.model, "day": self._day, "above": above})

    def charge(self, counts: Mapping[str, int], prompt: int = 0) -> float:
        """What budgets count, which is never unknown."""
        if (cost := self.cost(counts, prompt)) is not None or self._on_this_machine:
            return cost or 0.0
        if known := [cost for name in self._prices.family(self.model) if (cost := self.cost(counts, prompt, name))]:
            return max(known)
        output = counts.get("output", 0)
        return (sum(counts.values()) - output) * STAND_IN_RATES[0] + output * STAND_IN_RATES[1]

    def rates(self, prompt: int) -> tuple[float, float]:
        cached = self.charge({"cache_write": 1}, prompt) if self._writes_cache else 0
        return max(self.charge({"input": 1}, prompt), cached), self.charge({"output": 1}, prompt)


@lru_cache(maxsize=1)
def _prices(home: str, _changed_at: int) -> Prices:
    return Prices(home)
