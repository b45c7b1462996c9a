"""Reading HTML: its main text, chosen elements, or what it says about itself."""

import json
import logging
import sys
import warnings
from contextlib import suppress
from typing import TYPE_CHECKING, Any
from urllib.parse import urljoin

from nexus_core.adapters import installation, programs
from nexus_core.errors import Invalid, NexusError, TimedOut
from nexus_core.runtime import progress
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.store.fields import shown
from nexus_core.text import clip, one_line

if TYPE_CHECKING:
    from lxml.html import HtmlElement

_IN_PROCESS = 50_000
"""Characters. A larger page is read in a process of its own, which can be ended if it takes too long."""
_SECONDS = 60
_ELEMENT_LIMIT = 28_000
_UNSEEN = "//script | //style | //template | //noscript"
_BLOCKS = """address article aside blockquote br button caption dd div dt figcaption footer form h1 h2 h3 h4 h5 h6
    header legend li main nav option p pre section summary table tr"""

logging.getLogger("trafilatura").setLevel(logging.CRITICAL)


def read(ctx: Context, job: str, html: str, url: str, **options: Any) -> Result:
    """`job` is article, elements or outline."""
    found = _do(job, html, url, options) if len(html) <= _IN_PROCESS else _apart(ctx, job, html, url, options)
    if found.pop("too_deep"):
        ctx.warnings.append("The page's elements nest too deeply, so the rest of it was not read. Use format=html.")
    return found


def _apart(ctx: Context, job: str, html: str, url: str, options: Result) -> Result:
    def waiting() -> None:
        ctx.check()
        progress.tell("Reading the page", 0, 0)

    question = json.dumps([job, html, url, options])
    command = installation.module_command(__name__)
    done = programs.run(command, stdin=question, timeout=_SECONDS, check=waiting, limit=2**31)
    if done.exit_code is None:
        raise TimedOut(f"Reading the page took more than {_SECONDS} s.", "Use format=html, or a selector.")
    if done.exit_code:
        raise NexusError(f"The page could not be read: {one_line(done.stderr[-200:])}", "Use format=html.")
    return json.loads(done.stdout)


def check_selector(selector: str) -> None:
    from cssselect import SelectorError
    from lxml import etree
    from lxml.cssselect import CSSSelector

    try:
        CSSSelector(selector, translator="html")
    except (SelectorError, etree.XPathError, RecursionError, ValueError) as error:
        raise Invalid(f"selector cannot be {shown(selector)}: {one_line(str(error))}.", "Use CSS: main h2.") from None


def _do(job: str, html: str, url: str, options: Result) -> Result:
    from lxml.html import HTMLParser, document_fromstring

    parser = HTMLParser(encoding="utf-8", huge_tree=True)
    # A page with no element at all would be an error. Its encoding is settled, whatever it declares.
    page = document_fromstring(html.encode(errors="replace") + b"<p>", parser)
    too_deep = any("Excessive depth" in each.message for each in parser.error_log)
    for base in page.xpath("(//base/@href)[1]"):
        url = _absolute(url, base)
    for name in ("href", "src"):
        for element in page.xpath(f"//*[@{name}]"):
            with suppress(ValueError):
                element.set(name, _absolute(url, element.get(name)))
    title = one_line(page.findtext(".//title") or "", 300)
    jobs: dict[str, Any] = {"article": _article, "elements": _elements, "outline": _outline}
    return {"title": title, "too_deep": too_deep} | jobs[job](page, **options)


def _absolute(base: str, link: str) -> str:
    try:
        return urljoin(base, link.strip())
    except ValueError:
        return link


def _article(page: "HtmlElement", markdown: bool) -> Result:
    if not markdown:
        return {"text": _all_words(page)}
    with warnings.catch_warnings(action="ignore"):  # Its own downloader, which is not used, misses PySocks.
        import trafilatura

    text = trafilatura.extract(page, output_format="markdown", include_links=True, favor_recall=True)
    return {"text": text or _all_words(page)}


def _all_words(page: "HtmlElement") -> str:
    """Not just the body's. Where a page leaves that tag out, lxml files a leading <main> or <nav> under the head."""
    for title in page.iter("title"):
        title.text = None
    return _words(_seen(page))


def _seen(page: "HtmlElement") -> "HtmlElement":
    """The page without its code, and with a line break where a browser would draw one and a bar between cells."""
    for element in page.xpath(_UNSEEN):
        element.text, element[:] = None, []
    for element in page.iter(*_BLOCKS.split()):
        with suppress(ValueError):  # lxml parses control characters, but does not let them be assigned.
            element.text, element.tail = f"\n{element.text or ''}", f"\n{element.tail or ''}"
    for cell in page.iter("td", "th"):
        with suppress(ValueError):
            cell.tail = (cell.tail or "").strip() + " | " * (cell.getnext() is not None)
    return page


def _words(element: "HtmlElement", enough: int = 0) -> str:
    """It may stop once it has more than `enough` characters, since nested elements all hold the same text."""
    if element.tag == "pre":
        return element.text_content().strip("\n")
    text = element.text_content()
    if enough and len(start := _tidy(text[: 4 * enough])) > enough:
        return start
    return _tidy(text)


def _tidy(text: str) -> str:
    return "\n".join(filter(None, (" ".join(line.split()) for line in text.splitlines())))


def _elements(page: "HtmlElement", selector: str, attribute: str, offset: int, limit: int) -> Result:
    found = [each for each in page.cssselect(selector) if not attribute or attribute in each.attrib]
    chosen = found[offset : offset + limit]
    code = {each: each.text or "" for each in chosen if each.tag in ("script", "style")}
    _seen(page)
    items = [
        {
            "tag": each.tag,
            "text": clip(
                each.get(attribute, "") if attribute else code.get(each) or _words(each, _ELEMENT_LIMIT), _ELEMENT_LIMIT
            ),
            "link": "" if attribute else clip(each.get("href") or each.get("src") or "", 2_000),
        }
        for each in chosen
    ]
    return {"items": items, "total": len(found)}


def _outline(page: "HtmlElement") -> Result:
    def first(*paths: str) -> str:
        return one_line(next((found for path in paths for found in page.xpath(path)), ""), 500)

    def meta(*names: str) -> str:
        return first(*(f"//meta[@name='{name}' or @property='{name}']/@content" for name in names))

    links: dict[str, str] = {}
    for each in page.xpath("//a[starts-with(@href, 'http')]"):
        links[each.get("href")] = links.get(each.get("href")) or one_line(each.text_content(), 120)
    return {
        "description": meta("description", "og:description"),
        "author": meta("author", "article:author"),
        "published": meta("article:published_time", "date"),
        "language": first("/html/@lang"),
        "canonical": first("//link[@rel='canonical']/@href"),
        "headings": [one_line(each.text_content(), 80) for each in page.xpath("//h1 | //h2 | //h3")[:30]],
        "links": [{"url": clip(url, 2_000), "text": text} for url, text in links.items()],
    }


if __name__ == "__main__":
    print(json.dumps(_do(*json.load(sys.stdin))))
