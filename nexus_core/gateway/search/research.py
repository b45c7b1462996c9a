"""Tavily's research: a job that is started, and then polled with the key that started it."""

import json
import time
from typing import Literal
from urllib.parse import quote

from nexus_core.errors import Forbidden, TimedOut, Unavailable
from nexus_core.gateway.keys import pool, saved, wire
from nexus_core.gateway.keys.config import Config
from nexus_core.gateway.keys.usage import Call
from nexus_core.gateway.search import answers
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.text import one_line

ESTIMATES = {"mini": 25, "auto": 50, "pro": 100}
"""Credits. Tavily gives only ranges."""
_SLOWER, _SLOWEST = 1.5, 10


def _report(result: Result) -> str:
    sources = [one_line(f"[{n}] {it['title']} {it['url']}", 2_500) for n, it in enumerate(result["sources"], 1)]
    return "\n".join([result["content"] or "The report is empty.", *(["", "Sources:", *sources] if sources else [])])


@operation(
    "tavily_research", "read", "network", toolset="gateway", text=answers.in_parts(_report), atomic=False, long=True
)
def tavily_research(
    ctx: Context, *, input: str, model: Literal["mini", "pro", "auto"] = "auto", part: int = 1
) -> Result:
    """Have Tavily research a question on the web and write a report with sources. Takes minutes and 4-250 credits.

    Args:
        model: mini for a narrow question, pro for a broad one.
        part: Of a long answer.
    """
    if not Config(ctx)["research_enabled"]:
        raise Forbidden("Research is turned off.", "The user can run `nexus keys settings research_enabled=true`.")
    body = {"input": answers.wanted("input", input), "model": model}
    return answers.answer(
        ctx, "tavily_research", body["input"], body, lambda call: _research(ctx, call, body), whole=_report, part=part
    )


def _research(ctx: Context, call: Call, body: Result) -> Result:
    """A caller that gave up waiting and asks again gets the job that it has paid for."""
    under_way, keys = answers.entry(ctx, call, "research job", body), saved.keys(ctx, "tavily")
    job = under_way.read(answers.KEPT_SECONDS)
    if not (key := job and next((key for key in keys if key["id"] == job["key"]), None)):
        estimate = ESTIMATES[body["model"]]
        answer = pool.ask(ctx, call, "tavily", wire.Request("/research", body), needs=estimate)
        if not (id := wire.as_text(answer.reply.data.get("request_id"))):
            raise Unavailable("Research Error: Tavily gave the job no id.", "Try again in a moment.")
        key, job = answer.key, {"id": id, "key": answer.key["id"]}
        answers.keep(call, under_way, job)
        pool.charge(ctx, call, answer, estimate)
    call.key_id = key["id"]
    call.providers.add("tavily")
    try:
        data = _await(ctx, call.config, saved.secret(ctx, key), job["id"], 300 if body["model"] == "mini" else 900)
    except wire.Failure as failure:
        under_way.drop()
        raise Unavailable(f"Research Error: {failure}.", "Asking again starts a new job.") from None
    under_way.drop()
    if data["status"] == "failed":
        reason = one_line(wire.as_text(data.get("error")), 300).rstrip(".") or "Tavily could not finish the job"
        raise Unavailable(f"Research Error: {reason}.", "Asking again starts a new job.")
    content = data.get("content") or ""
    return {
        "request_id": job["id"],
        "content": wire.as_text(content) or (json.dumps(content, indent=2) if content else ""),
        "sources": [
            {name: wire.as_text(source.get(name)) for name in ("title", "url")}
            for source in wire.objects(data.get("sources"))
        ],
    }


def _await(ctx: Context, config: Config, secret: str, id: str, seconds: float) -> Result:
    request = wire.Request(f"/research/{quote(id, safe='')}")
    until, pace, asked = time.monotonic() + seconds, config.seconds("tavily_poll_ms"), 0.0
    while time.monotonic() + max(pace, asked) < until:
        wire.pause(ctx, max(pace, asked), "Tavily is researching")
        pace, asked = min(pace * _SLOWER, _SLOWEST), 0
        try:
            data = wire.send(ctx, config, "tavily", secret, request).data
        except wire.Failure as failure:
            if failure.trouble not in ("rate", "server", "timeout"):
                raise
            asked = pool.retry_after(ctx, failure) or 0
        else:
            if data.get("status") in ("completed", "failed"):
                return data
    raise TimedOut(
        f"Research Error: there is no report within {seconds / 60:g} minutes.",
        "Repeat the call to go on waiting for the same job, at no cost.",
    )
