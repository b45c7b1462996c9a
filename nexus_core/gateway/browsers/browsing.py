"""Using a page in a real browser. `browser_pw_*` are other names for the same Playwright tab."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Literal

from nexus_core.errors import Invalid
from nexus_core.gateway.browsers import act, chromium, devtools, pictures, sessions
from nexus_core.gateway.web import excerpts, markup, pages
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Effect, Result, operation
from nexus_core.store.records import check_window
from nexus_core.text import count

if TYPE_CHECKING:
    from nexus_core.gateway.browsers.tab import Tab

Format = Literal["markdown", "text", "html", "controls"]
_EFFECTS: tuple[Effect, ...] = ("read", "exec", "network")
_GLANCE = 4_000


@contextmanager
def _at(ctx: Context, url: str) -> Iterator["Tab"]:
    from nexus_core.gateway.browsers.tab import Tab

    url = sessions.admitted(ctx, url)
    with sessions.held(ctx, Tab, may_start=bool(url)) as tab:
        if url:
            tab.go(ctx, url)
        yield tab


def _read(ctx: Context, tab: "Tab", format: Format, offset: int, max_chars: int) -> Result:
    if format == "controls":
        page = {"title": "", "text": tab.controls(ctx)}
    elif format == "html":
        page = {"title": "", "text": tab.source(ctx)}
    else:
        page = markup.read(ctx, "article", tab.source(ctx), tab.url, markdown=format == "markdown")
    if tab.status and tab.status >= 400:
        ctx.warnings.append(f"The page came with HTTP status {tab.status}.")
    return {"url": tab.url, "status": tab.status} | page | excerpts.part(ctx, page["text"], offset, max_chars)


@operation("browse", *_EFFECTS, toolset="gateway", text=pages.page_text, atomic=False)
def browse(
    ctx: Context,
    *,
    url: str = "",
    format: Format = "markdown",
    wait_for: str = "",
    offset: int = 0,
    max_chars: int = excerpts.CHARS,
) -> Result:
    """Open a web page in a headless browser, run its JavaScript and read it. It stays open for clicks and screenshots.

    Args:
        url: Without it, read the open page again.
        format: markdown is the main content, text is all of its words, and controls names its buttons and fields.
        wait_for: A selector that must appear first.
    """
    excerpts.check(offset, max_chars)
    with _at(ctx, url) as tab:
        if wait_for:
            tab.wait_for(ctx, wait_for)
        return _read(ctx, tab, format, offset, max_chars)


def _glance_text(page: Result) -> str:
    note = "browse with format=controls reads on.\n" * bool(page["next_offset"])
    return note + pages.page_text(page)


@operation("browse_click", *_EFFECTS, toolset="gateway", text=_glance_text, atomic=False)
def click(ctx: Context, *, selector: str = "", text: str = "", url: str = "") -> Result:
    """Click a button or link in the browser's page, and see what the page then shows.

    Args:
        selector: CSS, or a Playwright selector such as role=button[name="Save"].
        text: Or the words on it.
        url: Open this page first.
    """
    if bool(selector) == bool(text):
        raise Invalid("browse_click needs either selector or text.", "Give one of them.")
    # Quotes, a pattern or a chain make it Playwright's to read.
    if (plain := re.fullmatch(r"text=([^\"'/].*)", selector)) and ">>" not in selector:
        text = plain[1]
    with _at(ctx, url) as tab:
        tab.click(ctx, selector, text)
        return _read(ctx, tab, "controls", 0, _GLANCE)


@operation("browse_type", *_EFFECTS, toolset="gateway", text=_glance_text, atomic=False)
def fill(ctx: Context, *, selector: str, text: str, submit: bool = False, url: str = "") -> Result:
    """Fill in a form field in the browser's page, or choose from a drop-down list.

    Args:
        submit: Press Enter afterwards.
        url: Open this page first.
    """
    with _at(ctx, url) as tab:
        tab.fill(ctx, selector, text, submit=submit)
        return _read(ctx, tab, "controls", 0, _GLANCE)


@operation("browse_screenshot", *_EFFECTS, toolset="gateway", text=pictures.text, atomic=False)
def screenshot(ctx: Context, *, url: str = "", selector: str = "", full_page: bool = False, path: str = "") -> Result:
    """Take a screenshot of a web page, or of one element.

    Args:
        url: Without it, the open page.
        path: A .png or .jpg file in the workspace to save it as.
    """
    file = pictures.target(ctx, path)
    with _at(ctx, url) as tab:
        return pictures.saved(ctx, tab.screenshot(ctx, pictures.format_of(file), selector, full_page), file, tab.url)


@operation("browse_close", "read", "exec", toolset="gateway", atomic=False)
def close(ctx: Context) -> Result:
    """Close your browsers now, and forget their cookies."""
    closed = sessions.close(ctx)
    return {"closed": closed, "receipt": f"Closed {count(closed, 'browser')}"}


@operation("browser_pw_status", "read", toolset="gateway", text=sessions.status_text, atomic=False)
def playwright_status(ctx: Context) -> Result:
    """Whether Playwright and a Chromium are installed, and which page is open."""
    from nexus_core.gateway.browsers import tab

    return sessions.status(ctx, tab.Tab, "playwright", playwright=tab.playwright_version, chromium=chromium.find)


def _statuses_text(page: Result) -> str:
    return "\n".join(map(sessions.status_text, page["items"]))


@operation("browse_status", "read", toolset="gateway", text=_statuses_text, atomic=False)
def status(ctx: Context) -> Result:
    """Which browser engines are ready, how to install the others, and which pages are open."""
    items = [each.function(ctx) for each in (playwright_status, devtools.status, act.status)]
    return {"items": items, "total": len(items)}


@operation("browser_pw_navigate", *_EFFECTS, toolset="gateway", text=pages.page_text, atomic=False)
def navigate(ctx: Context, *, url: str, wait_for: str = "") -> Result:
    """Open a page with Playwright, and see how it begins. browser_pw_extract reads the rest.

    Args:
        wait_for: A selector that must appear first.
    """
    return browse.function(ctx, url=url, wait_for=wait_for, max_chars=_GLANCE)


@operation("browser_pw_extract", *_EFFECTS, toolset="gateway", text=pages.elements_text, atomic=False)
def extract(
    ctx: Context, *, url: str = "", selector: str = "", attribute: str = "", limit: int = 100, offset: int = 0
) -> Result:
    """Extract a page's content with Playwright, after its scripts ran: Markdown, or what matches a CSS selector.

    Args:
        url: Without it, the open page.
    """
    check_window(limit, offset)
    if not selector and not attribute:
        return browse.function(ctx, url=url, offset=offset)
    markup.check_selector(selector := selector or "*")
    with _at(ctx, url) as tab:
        return pages.elements(ctx, tab.source(ctx), tab.url, selector, attribute, limit, offset)


@operation("browser_pw_screenshot", *_EFFECTS, toolset="gateway", text=pictures.text, atomic=False)
def playwright_screenshot(
    ctx: Context, *, url: str = "", selector: str = "", full_page: bool = False, path: str = ""
) -> Result:
    """Take a screenshot with Playwright. The same as browse_screenshot."""
    return screenshot.function(ctx, url=url, selector=selector, full_page=full_page, path=path)
