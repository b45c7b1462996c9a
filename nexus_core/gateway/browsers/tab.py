"""A Chromium driven by Playwright. Its blocking methods serve one thread at a time."""

import asyncio
import importlib.metadata
import re
from collections import deque
from collections.abc import Coroutine
from contextlib import AsyncExitStack, suppress
from functools import reduce
from typing import TYPE_CHECKING, Any, Final, TypeVar

from nexus_core.adapters import extras
from nexus_core.errors import Invalid, NotFound, OverLimit, TimedOut, Unavailable
from nexus_core.gateway.browsers import chromium, pictures, sessions
from nexus_core.gateway.browsers.tunnel import Tunnel
from nexus_core.gateway.web import addresses, client, loop
from nexus_core.runtime import policy
from nexus_core.runtime.context import Context
from nexus_core.store.fields import shown
from nexus_core.text import one_line

if TYPE_CHECKING:
    from playwright.async_api import Locator, Page, Request, Response

T = TypeVar("T")
_APPEAR_MS, _TABS = 2_000, 8
_CLICKABLE: Final = ("button", "link")
_TICK, _QUIET_TICKS, _MOST_TICKS = 0.05, 6, 60
_SOURCE = (
    "limit => { const html = document.documentElement?.outerHTML ?? ''; return html.length > limit ? null : html }"
)


def playwright_version(_: Context) -> str:
    extras.need("browser")
    return importlib.metadata.version("playwright")


class Tab(sessions.Browser):
    def __init__(self) -> None:
        self._stack = AsyncExitStack()
        self._opening: asyncio.Task[None] | None = None
        self._pages: list[Page] = []
        self._stuck = False
        self._failed: deque[Request] = deque(maxlen=1_000)
        self._pending: set[Request] = set()
        self.status: int | None = None

    def open(self, ctx: Context) -> None:
        playwright_version(ctx)
        self._tunnel = Tunnel(addresses.rules(ctx))
        options = {
            "executable_path": chromium.find(ctx),
            "chromium_sandbox": chromium.is_sandboxed(ctx),
            "env": policy.environment(ctx),
        }

        async def start() -> None:
            # A launch that is cut short would leave a browser that nothing knows of. So `close` waits for it.
            self._opening = asyncio.create_task(self._launch(options))
            await asyncio.shield(self._opening)

        loop.run(start(), "Starting the browser", sessions.START_SECONDS, ctx.check)

    async def _launch(self, options: dict[str, Any]) -> None:
        from playwright.async_api import Error, async_playwright

        await self._tunnel.start()
        self._stack.push_async_callback(self._tunnel.close)
        driver = await self._stack.enter_async_context(async_playwright())
        try:
            browser = await driver.chromium.launch(args=chromium.flags(self._tunnel.port), **options)
            self._stack.push_async_callback(browser.close)
            context = await browser.new_context(
                viewport={"width": chromium.WIDTH, "height": chromium.HEIGHT}, accept_downloads=False
            )
            context.on("page", self._opened)
            context.on("response", self._answered)
            context.on("request", lambda request: self._pending.add(request))
            context.on("requestfinished", lambda request: self._pending.discard(request))
            context.on("requestfailed", self._lost)
            await context.new_page()
        except Error as error:
            raise Unavailable(
                f"The browser did not start: {one_line(error.message, 400)}",
                "Check browser_path. Where the system forbids Chromium's sandbox, set browser_sandbox = false.",
            ) from None

    def _lost(self, request: "Request") -> None:
        self._pending.discard(request)
        self._failed.append(request)

    async def _opened(self, page: "Page") -> None:
        """The newest tab is the current one, as it is for a person."""
        self._pages = [*(each for each in self._pages if not each.is_closed()), page]
        page.on("crash", lambda _: setattr(self, "_stuck", True))
        if len(self._pages) > _TABS:
            with suppress(Exception):
                await self._pages.pop(0).close()

    def _answered(self, response: "Response") -> None:
        if self._is_top(response.request):
            self.status = response.status

    @staticmethod
    def _is_top(request: "Request") -> bool:
        from playwright.async_api import Error

        try:
            return request.is_navigation_request() and not request.frame.parent_frame
        except Error:  # A new tab's first request has no frame yet.
            return True

    @property
    def _page(self) -> "Page":
        for page in reversed(self._pages):
            if not page.is_closed():
                return page
        raise Invalid("The page closed itself.", "Give url.")

    def is_alive(self) -> bool:
        return not self._stuck and any(not page.is_closed() for page in self._pages)

    def close(self) -> None:
        async def finish() -> None:
            if self._opening:
                await asyncio.wait([self._opening])
            with suppress(Exception):  # It may have died already.
                await self._stack.aclose()

        with suppress(TimedOut):
            loop.run(finish(), "", sessions.START_SECONDS)

    def _do(self, ctx: Context, stage: str, work: Coroutine[Any, Any, T]) -> T:
        from playwright.async_api import Error
        from playwright.async_api import TimeoutError as TooSlow

        seconds = client.seconds(ctx)

        async def step() -> T:
            self._failed.clear()
            self._pending.clear()
            self._page.context.set_default_timeout(seconds * 1_000)
            try:
                result = await work
            except Error as error:
                self._check_arrival()
                said = one_line(error.message.partition("\n")[0].partition(": ")[2] or error.message, 300)
                if isinstance(error, TooSlow):
                    raise TimedOut(
                        f"{stage} took more than {seconds:g} s.", "Look again, or raise web_timeout."
                    ) from None
                kind = Invalid if re.search(r"selector|Download is|Element is not", error.message) else Unavailable
                raise kind(f"{stage} failed: {said.rstrip('.')}.", "Check the address or selector.") from None
            self._check_arrival()
            self.url = self._page.url
            return result

        try:
            result = loop.run(step(), stage, 2 * seconds + 5, ctx.check)
        except TimedOut:
            self._stuck = self._stuck or not self._responds()
            raise
        lost = {addresses.endpoint(each.url) for each in self._failed.copy() if each.url.startswith("http")}
        if refused := [name for name in self._tunnel.refused() if name in {f"{host}:{port}" for host, port in lost}]:
            ctx.warnings.append(f"The address policy kept the page from {one_line(', '.join(refused), 300)}.")
        return result

    def _responds(self) -> bool:
        """A page in an endless loop never will, and its browser is then replaced."""
        try:
            return bool(loop.run(self._page.evaluate("true"), "", 2))
        except Exception:  # noqa: BLE001
            return False

    def _check_arrival(self) -> None:
        for request in self._failed:
            if self._is_top(request) and (why := self._tunnel.failure(request.url)):
                raise type(why)(why.message, why.next_step)
            if self._is_top(request) and request.failure and "ERR_ABORTED" not in request.failure:
                raise Unavailable(f"The page did not load: {one_line(request.failure)}.", "Check the address.")

    async def _settle(self) -> None:
        """Scripts get a moment to fetch what they draw. Some pages never fall quiet."""
        quiet = 0
        for _ in range(_MOST_TICKS):
            await asyncio.sleep(_TICK)
            if (quiet := 0 if self._pending else quiet + 1) == _QUIET_TICKS:
                break
        while any(map(self._is_top, self._pending)):
            await asyncio.sleep(_TICK)
        await self._page.wait_for_load_state("domcontentloaded")

    def go(self, ctx: Context, url: str) -> None:
        from playwright.async_api import Error

        async def work() -> None:
            try:
                await self._page.goto(url, wait_until="domcontentloaded")
            except Error as error:
                # Either the page sent itself elsewhere, or an earlier failure's error page came first. Loading goes on.
                if "interrupted by another navigation" not in error.message:
                    raise
                while self._page.url.startswith("chrome-error:") and not any(map(self._is_top, self._failed)):
                    await asyncio.sleep(_TICK)
            await self._settle()

        self._do(ctx, f"Opening {addresses.endpoint(url)[0]}", work())

    def wait_for(self, ctx: Context, selector: str) -> None:
        self._do(ctx, f"Waiting for {shown(selector)}", self._page.locator(selector).first.wait_for())

    async def _element(self, selector: str, words: str = "") -> "Locator":
        """By words, the likeliest: "Save" is that button, before a heading "Save" or a button "Save draft"."""
        from playwright.async_api import TimeoutError as TooSlow

        page, choices = self._page, [] if words else [self._page.locator(selector)]
        for exact in (True, False) if words else ():
            button, link = (page.get_by_role(role, name=words, exact=exact) for role in _CLICKABLE)
            choices += [button, link, page.get_by_text(words, exact=exact)]
        choices = [each.locator("visible=true") for each in choices]
        with suppress(TooSlow):
            await reduce(lambda either, other: either.or_(other), choices).first.wait_for(timeout=_APPEAR_MS)
        for each in choices:
            if await each.count():
                return each.first
        advice = "browse with format=controls names what is there. A selector is CSS, or text=Its words."
        raise NotFound(f"Nothing visible matches {shown(words or selector)}.", advice)

    def click(self, ctx: Context, selector: str, words: str) -> None:
        async def work() -> None:
            await (await self._element(selector, words)).click()
            await self._settle()

        self._do(ctx, f"Clicking {shown(words or selector)}", work())

    def fill(self, ctx: Context, selector: str, text: str, *, submit: bool) -> None:
        """In a drop-down list, the text is an option's words or value."""
        from playwright.async_api import TimeoutError as TooSlow

        async def work() -> None:
            element = await self._element(selector)
            if await element.evaluate("element => element.localName") != "select":
                await element.fill(text)
            else:
                try:
                    await element.select_option(text, timeout=_APPEAR_MS)
                except TooSlow:
                    raise NotFound(
                        f"{shown(text)} cannot be chosen there.", "format=controls lists the options."
                    ) from None
            if submit:
                await element.press("Enter")
            await self._settle()

        self._do(ctx, f"Typing in {shown(selector)}", work())

    def source(self, ctx: Context) -> str:
        from playwright.async_api import Error

        limit = int(ctx.settings.number("web_max_mb", 10, 0.001, 1_000) * 2**20)

        async def work() -> Any:
            with suppress(Error):  # The page was moving on.
                return await self._page.evaluate(_SOURCE, limit)
            await self._settle()
            return await self._page.evaluate(_SOURCE, limit)

        html = self._do(ctx, "Reading the page", work())
        if not isinstance(html, str) or len(html) > limit:
            raise OverLimit(f"The page is larger than {limit / 2**20:.3g} MB.", "The user can raise web_max_mb.")
        return html

    def controls(self, ctx: Context) -> str:
        return self._do(ctx, "Reading the page", self._page.locator(":root").aria_snapshot())

    def screenshot(self, ctx: Context, format: Any, selector: str, full_page: bool) -> bytes:
        async def work() -> bytes:
            if selector:
                return await (await self._element(selector)).screenshot(type=format)
            if not full_page:
                return await self._page.screenshot(type=format)
            top: Any = {"x": 0, "y": 0, "width": pictures.TALLEST, "height": pictures.TALLEST}
            return await self._page.screenshot(type=format, full_page=True, clip=top)

        return self._do(ctx, "Taking the screenshot", work())
