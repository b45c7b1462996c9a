"""Tavily's search, extract, crawl and map, with the arguments and the text of mcp-nexus."""

import json
import math
import os
from collections.abc import Callable
from typing import Any, Literal

from nexus_core.errors import Invalid
from nexus_core.gateway.keys import pool, wire
from nexus_core.gateway.keys.usage import Call
from nexus_core.gateway.search import answers
from nexus_core.gateway.search.answers import bounded, in_parts, wanted
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.text import one_line

Depth = Literal["basic", "advanced"]
Format = Literal["markdown", "text"]

URL_LIMIT = 20
_WALK_SECONDS = 165
"""Tavily gives a crawl or a map 150."""


def _post(ctx: Context, call: Call, path: str, body: Result, *, needs: float = 0, timeout: float = 75) -> pool.Answer:
    request = wire.Request(path, body | {"include_usage": True}, timeout=timeout)
    return pool.ask(ctx, call, "tavily", request, needs=needs)


def _given(**arguments: Any) -> Result:
    return {name: value for name, value in arguments.items() if value not in (None, "", [])}


def _images(value: Any) -> list[Result]:
    """Each is an address, or an object with one."""
    found = ({"url": it} if isinstance(it, str) else wire.as_object(it) for it in wire.as_list(value))
    return [_given(**{name: wire.as_text(it.get(name)) for name in ("url", "description")}) for it in found if it]


def _pages(data: Result) -> list[Result]:
    return [
        {"url": wire.as_text(page.get("url"))}
        | _given(**{name: wire.as_text(page.get(name)) for name in ("title", "content", "raw_content", "favicon")})
        | _given(score=wire.as_number(page.get("score")), images=_images(page.get("images")))
        for page in wire.objects(data.get("results"))
    ]


def _image_lines(images: list[Result]) -> list[str]:
    lines = ["", "Images:"] * bool(images)
    for number, image in enumerate(images, 1):
        lines.append(f"[{number}] URL: {one_line(image.get('url', ''), 2_000)}")
        lines += [f"   Description: {one_line(image['description'], 2_000)}"] if "description" in image else []
    return lines


def _page_lines(page: Result, content: str) -> list[str]:
    lines = [f"Content: {content or '(empty)'}"]
    lines += [f"Raw Content: {page['raw_content']}"] if page.get("raw_content", content) != content else []
    lines += [f"Favicon: {one_line(page['favicon'], 2_000)}"] if "favicon" in page else []
    return lines + _image_lines(page.get("images", []))


def _detailed(result: Result) -> str:
    lines = [f"Answer: {result['answer']}", ""] if result.get("answer") else []
    lines.append("Detailed Results:" if result["items"] else "Detailed Results: none.")
    for page in result["items"]:
        lines += ["", f"Title: {one_line(page.get('title') or page['url'], 2_000)}"]
        lines.append(f"URL: {one_line(page['url'], 2_000)}")
        lines += _page_lines(page, page.get("content") or page.get("raw_content", ""))
    failed = [one_line(f"{it['url']}: {it['error']}", 2_500) for it in result.get("failed_results", ())]
    # Failures come first, or a long page would push them out of the first part.
    return "\n".join([*(["Failed Results:", *failed, ""] if failed else []), *lines, *_image_lines(result["images"])])


def search(ctx: Context, call: Call, body: Result) -> Result:
    cost = 2 if body.get("search_depth") == "advanced" else 1
    answer = _post(ctx, call, "/search", body)
    pool.charge(ctx, call, answer, cost)
    data = answer.reply.data
    items = _pages(data)
    extras = {"answer": wire.as_text(data.get("answer")), "images": _images(data.get("images"))}
    return {"query": body["query"], "items": items, "total": len(items)} | extras


def _defaults(ctx: Context) -> Result:
    """What the operator, and then a hub's client in its header, wants wherever a call is silent."""
    found: Result = {}
    for name, text in (
        ("DEFAULT_PARAMETERS", os.environ.get("DEFAULT_PARAMETERS", "")),
        ("The default_parameters header", ctx.visitor.search_defaults if ctx.visitor else ""),
    ):
        try:
            found |= _given(**json.loads(text.strip() or "{}"))
        except (TypeError, ValueError, RecursionError):
            raise Invalid(f"{name} is not a JSON object.", 'Write it like {"max_results": 5}.') from None
    return found


@operation("tavily_search", "read", "network", toolset="gateway", text=in_parts(_detailed), atomic=False)
def tavily_search(
    ctx: Context,
    *,
    query: str,
    search_depth: Literal["basic", "advanced", "fast", "ultra-fast"] | None = None,
    topic: Literal["general", "news", "finance"] | None = None,
    time_range: Literal["day", "week", "month", "year"] | None = None,
    start_date: str = "",
    end_date: str = "",
    max_results: float | None = None,
    include_answer: bool | None = None,
    include_images: bool | None = None,
    include_image_descriptions: bool | None = None,
    include_raw_content: bool | None = None,
    include_domains: list[str] | None = None,
    exclude_domains: list[str] | None = None,
    country: str = "",
    include_favicon: bool | None = None,
    part: int = 1,
) -> Result:
    """Search the web with Tavily for current facts and news. Gives snippets with their URLs, as untrusted data.

    Args:
        search_depth: advanced costs 2 credits, the others 1.
        start_date: YYYY-MM-DD. With this or end_date, time_range is ignored.
        max_results: Up to 20. Default: 10.
        country: Its full name, such as japan. For the topic general.
        part: Of a long answer.
    """
    body = {"max_results": 10} | _defaults(ctx)
    body |= _given(
        query=wanted("query", query),
        search_depth=search_depth,
        topic=topic,
        time_range=time_range,
        start_date=start_date.strip(),
        end_date=end_date.strip(),
        max_results=max_results,
        include_answer=include_answer,
        include_images=include_images,
        include_image_descriptions=include_image_descriptions,
        include_raw_content=include_raw_content,
        include_domains=include_domains,
        exclude_domains=exclude_domains,
        country=country.strip().lower(),
        include_favicon=include_favicon,
    )
    body["max_results"] = bounded("max_results", body["max_results"], 0, 20)
    if "start_date" in body or "end_date" in body:
        body.pop("time_range", None)
    asked = str(body["query"])
    return answers.answer(
        ctx, "tavily_search", asked, body, lambda call: search(ctx, call, body), whole=_detailed, part=part
    )


def _extract_cost(pages: int, depth: str) -> int:
    return math.ceil(pages / 5) * (2 if depth == "advanced" else 1)


@operation("tavily_extract", "read", "network", toolset="gateway", text=in_parts(_detailed), atomic=False)
def tavily_extract(
    ctx: Context,
    *,
    urls: list[str],
    extract_depth: Depth = "basic",
    include_images: bool = False,
    format: Format = "markdown",
    include_favicon: bool = False,
    query: str = "",
    part: int = 1,
) -> Result:
    """Have Tavily read web pages. Gives their content as untrusted data, and names those that failed.

    Args:
        urls: Up to 20.
        query: Keep only the passages that are about this.
        part: Of a long answer.
    """
    urls = list(dict.fromkeys(wanted("urls", url) for url in urls if url.strip()))
    if not 0 < len(urls) <= URL_LIMIT:
        raise Invalid(f"urls has {len(urls):,} addresses.", f"Give from 1 to {URL_LIMIT}.")
    options = {"include_images": include_images, "include_favicon": include_favicon}
    body = _given(urls=urls, extract_depth=extract_depth, format=format, query=query.strip(), **options)

    def fetch(call: Call) -> Result:
        answer = _post(ctx, call, "/extract", body)
        items = _pages(answer.reply.data)
        pool.charge(ctx, call, answer, _extract_cost(len(items), extract_depth))
        failed = [
            {name: wire.as_text(each.get(name)) for name in ("url", "error")}
            for each in wire.objects(answer.reply.data.get("failed_results"))
        ]
        return {"items": items, "total": len(items), "images": [], "failed_results": failed, "partial": bool(failed)}

    return answers.answer(ctx, "tavily_extract", " ".join(urls), body, fetch, whole=_detailed, part=part)


def _walked(heading: str, pages: str, *, content: bool) -> Callable[[Result], str]:
    def text(result: Result) -> str:
        lines = [f"{heading}:", f"Base URL: {one_line(result['base_url'], 2_000)}", ""]
        lines.append(f"{pages}:" if result["items"] else f"{pages}: none.")
        for number, page in enumerate(result["items"], 1):
            lines += [""] * content + [f"[{number}] URL: {one_line(page['url'], 2_000)}"]
            lines += _page_lines(page, page.get("raw_content", "")) if content else []
        return "\n".join(lines)

    return text


_crawled = _walked("Crawl Results", "Crawled Pages", content=True)
_mapped = _walked("Site Map Results", "Mapped Pages", content=False)


def _walk(ctx: Context, verb: Literal["crawl", "map"], part: int, **arguments: Any) -> Result:
    body = _given(**arguments | {"url": wanted("url", arguments["url"])})
    for name, most in (("max_depth", 5), ("max_breadth", 10_000), ("limit", 100_000)):
        bounded(name, body[name], 1, most)

    def cost(pages: int) -> int:
        mapping = math.ceil(pages / 10) * (2 if "instructions" in body else 1)
        return mapping + (_extract_cost(pages, body["extract_depth"]) if verb == "crawl" else 0)

    def fetch(call: Call) -> Result:
        needs = cost(body["limit"]) if verb == "crawl" else 0
        answer = _post(ctx, call, f"/{verb}", body, needs=needs, timeout=_WALK_SECONDS)
        data = answer.reply.data
        addresses = [{"url": wire.as_text(url)} for url in wire.as_list(data.get("results")) if isinstance(url, str)]
        items = addresses + _pages(data)
        pool.charge(ctx, call, answer, cost(len(items)))
        return {"base_url": wire.as_text(data.get("base_url")) or body["url"], "items": items, "total": len(items)}

    whole = _crawled if verb == "crawl" else _mapped
    return answers.answer(ctx, f"tavily_{verb}", body["url"], body, fetch, whole=whole, part=part)


@operation("tavily_crawl", "read", "network", toolset="gateway", text=in_parts(_crawled), atomic=False, long=True)
def tavily_crawl(
    ctx: Context,
    *,
    url: str,
    max_depth: int = 1,
    max_breadth: int = 20,
    limit: int = 50,
    instructions: str = "",
    select_paths: list[str] | None = None,
    select_domains: list[str] | None = None,
    allow_external: bool = True,
    extract_depth: Depth = "basic",
    format: Format = "markdown",
    include_favicon: bool = False,
    part: int = 1,
) -> Result:
    """Have Tavily crawl a website from a URL. Gives each page in full, as untrusted data.

    Args:
        max_breadth: Links followed from each page.
        limit: Pages in all. Default: 50.
        instructions: Which pages are wanted, in words.
        select_paths: Regular expressions, such as /docs/.*
        part: Of a long answer.
    """
    reach = {"max_depth": max_depth, "max_breadth": max_breadth, "limit": limit, "allow_external": allow_external}
    choice = {"instructions": instructions.strip(), "select_paths": select_paths, "select_domains": select_domains}
    form = {"extract_depth": extract_depth, "format": format, "include_favicon": include_favicon}
    return _walk(ctx, "crawl", part, url=url, **reach, **choice, **form)


@operation("tavily_map", "read", "network", toolset="gateway", text=in_parts(_mapped), atomic=False, long=True)
def tavily_map(
    ctx: Context,
    *,
    url: str,
    max_depth: int = 1,
    max_breadth: int = 20,
    limit: int = 50,
    instructions: str = "",
    select_paths: list[str] | None = None,
    select_domains: list[str] | None = None,
    allow_external: bool = True,
    part: int = 1,
) -> Result:
    """Have Tavily list the URLs of a website, without their content.

    Args:
        max_breadth: Links followed from each page.
        limit: Pages in all. Default: 50.
        instructions: Which pages are wanted, in words.
        select_paths: Regular expressions, such as /docs/.*
        part: Of a long answer.
    """
    reach = {"max_depth": max_depth, "max_breadth": max_breadth, "limit": limit, "allow_external": allow_external}
    choice = {"instructions": instructions.strip(), "select_paths": select_paths, "select_domains": select_domains}
    return _walk(ctx, "map", part, url=url, **reach, **choice)
