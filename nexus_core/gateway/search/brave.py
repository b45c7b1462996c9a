"""Brave's web and local search, as lists of `{title, url, description}`."""

import html
import re
from contextlib import suppress
from typing import Any

from nexus_core.errors import Invalid, OverLimit, Unavailable
from nexus_core.gateway.keys import pool, wire
from nexus_core.gateway.keys.usage import Call
from nexus_core.gateway.keys.wire import as_list, as_object, as_text, objects
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.text import one_line


def hit(title: Any, url: Any, description: Any) -> Result:
    found = {"title": one_line(as_text(title), 300), "url": one_line(as_text(url), 2_000)}
    return found | ({"description": text} if (text := one_line(as_text(description), 1_200)) else {})


def _plain(value: Any) -> str:
    """Snippets are HTML. Without decorations, entities remain."""
    return html.unescape(re.sub(r"</?strong>", "", as_text(value)))


def _get(ctx: Context, call: Call, path: str, query: Result) -> Result:
    request = wire.Request(path, query=query, timeout=call.config.seconds("brave_http_timeout_ms"))
    return pool.ask(ctx, call, "brave", request).reply.data


def _search(ctx: Context, call: Call, query: str, options: Result) -> Result:
    return _get(ctx, call, "/web/search", {"text_decorations": False} | options | {"q": query})


def _section(data: Result, name: str) -> list[Result]:
    return objects(as_object(data.get(name)).get("results"))


def _web(data: Result, count: int) -> Result:
    """With a `result_filter`, there may be news or videos and no web results."""
    found = next(filter(None, (_section(data, name) for name in ("web", "news", "videos", "discussions"))), [])
    snippets = ([it.get("description"), *as_list(it.get("extra_snippets"))] for it in found)
    items = [
        hit(_plain(it.get("title")), it.get("url"), " ".join(map(_plain, texts)))
        for it, texts in zip(found, snippets, strict=True)
    ]
    return {"items": items[:count], "more": as_object(data.get("query")).get("more_results_available") is True}


def web(ctx: Context, call: Call, query: str, count: int, offset: int, options: Result) -> Result:
    return _web(_search(ctx, call, query, options | {"count": count, "offset": offset}), count)


def local(ctx: Context, call: Call, query: str, count: int, offset: int, options: Result) -> Result:
    """Places, or web results where there are none or the plan has no local data."""
    try:
        data = _search(ctx, call, query, options | {"count": count, "result_filter": "web,locations"})
    except Invalid as error:
        if "OPTION_NOT_IN_PLAN" not in error.message:
            raise
        return web(ctx, call, query, count, offset, options) | {"notes": ["The plan has no places; these are pages."]}
    if not (places := _section(data, "locations")[:count]):
        return _web(data, count) | {"more": False, "notes": ["No places were found; these are pages."]}
    ids = [as_text(place.get("id")) for place in places if as_text(place.get("id"))]
    # The search itself may give the details already, and each request is paid for.
    bare = [place["id"] for place in places if place.get("id") in ids and "postal_address" not in place]
    details: dict[str, Result] = {}
    complete = False
    with suppress(Invalid, OverLimit, Unavailable):
        for path, asked in (("/local/pois", bare), ("/local/descriptions", ids)):
            for each in objects(_get(ctx, call, path, {"ids": asked}).get("results")) if asked else ():
                details.setdefault(as_text(each.get("id")), {}).update({k: v for k, v in each.items() if v})
        complete = True
    items = [_place(place | details.get(as_text(place.get("id")) or "?", {})) for place in places]
    return {"items": items, "notes": ["Brave did not give all the details of these places."] * (not complete)}


def _place(place: Result) -> Result:
    rating, hours = as_object(place.get("rating")), as_object(place.get("opening_hours"))
    stars, best, reviews = (wire.as_number(rating.get(name)) for name in ("ratingValue", "bestRating", "reviewCount"))
    days = [span for day in as_list(hours.get("days")) for span in objects(day if isinstance(day, list) else [day])]
    spans = [
        f"{as_text(it.get('abbr_name'))} {as_text(it.get('opens'))}-{as_text(it.get('closes'))}"
        for it in objects(hours.get("current_day")) + days
    ]
    facts = [
        as_text(as_object(place.get("postal_address")).get("displayAddress")),
        as_text(as_object(place.get("contact")).get("telephone")),
        f"rated {stars:g}" + (f"/{best:g}" if best else "") + (f" by {reviews:,.0f}" if reviews else "")
        if stars
        else "",
        as_text(place.get("price_range")),
        ", ".join(filter(None, map(as_text, as_list(place.get("categories"))))),
        ", ".join(dict.fromkeys(spans)),
        _plain(place.get("description")),
    ]
    return hit(_plain(place.get("title")), place.get("url"), " · ".join(filter(None, facts)))
