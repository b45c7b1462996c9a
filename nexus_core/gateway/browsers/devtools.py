"""The user's own `chrome-devtools-mcp`, with a Chromium that can only leave through the tunnel."""

import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from nexus_core.errors import NexusError, Unavailable
from nexus_core.gateway.browsers import chromium, pictures, sessions
from nexus_core.gateway.browsers.tunnel import Tunnel
from nexus_core.gateway.proxy import results
from nexus_core.gateway.web import addresses, excerpts
from nexus_core.runtime import policy
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Effect, Result, operation
from nexus_core.text import clip, one_line

PACKAGE = "chrome-devtools-mcp@1.13.0"
_EFFECTS: tuple[Effect, ...] = ("read", "exec", "network")
_OPTIONS = (
    f"--screenshotMaxHeight={pictures.TALLEST}",
    *("--headless", "--isolated", f"--viewport={chromium.WIDTH}x{chromium.HEIGHT}", "--no-page-id-routing"),
    *("--no-usage-statistics", "--no-performance-crux", "--no-source-maps", "--no-file-navigations"),
)


def _program(ctx: Context) -> str:
    name = str(Path(ctx.settings.text("devtools_path", "chrome-devtools-mcp")).expanduser())
    if found := shutil.which(name):
        return str(Path(found).absolute())
    raise Unavailable(f"{name} was not found.", f"Run `npm install -g {PACKAGE}`, or set devtools_path.")


class _Devtools(sessions.Browser):
    def __init__(self) -> None:
        self._stack = ExitStack()

    def open(self, ctx: Context) -> None:
        from nexus_core.gateway.proxy.session import Session
        from nexus_core.gateway.proxy.transports import Stdio
        from nexus_core.gateway.web import loop

        command = [_program(ctx), *_OPTIONS, f"--executablePath={chromium.find(ctx)}"]
        self._tunnel = Tunnel(addresses.rules(ctx))
        loop.run(self._tunnel.start(), "", sessions.START_SECONDS)
        self._stack.callback(lambda: loop.run(self._tunnel.close(), "", sessions.START_SECONDS))
        flags = chromium.flags(self._tunnel.port) + ["--no-sandbox"] * (not chromium.is_sandboxed(ctx))
        flags.append("--disable-features=NetworkTimeServiceQuerying")
        command += [f"--chromeArg={flag}" for flag in flags]
        self.folder = self._stack.enter_context(
            tempfile.TemporaryDirectory(prefix="nexus-", ignore_cleanup_errors=True)
        )
        env = policy.environment(ctx) | {"CHROME_DEVTOOLS_MCP_NO_UPDATE_CHECKS": "1"}
        transport = Stdio(command, cwd=self.folder, env=env)
        self._session = Session("chrome-devtools", transport, timeout=sessions.START_SECONDS, check=ctx.check)
        self._stack.callback(self._session.close)

    def is_alive(self) -> bool:
        return hasattr(self, "_session") and self._session.alive

    def close(self) -> None:
        self._stack.close()

    def call(self, ctx: Context, tool: str, **arguments: Any) -> str:
        from nexus_core.gateway.web import client

        self._tunnel.failures.clear()
        # Its first call also starts the browser.
        seconds = client.seconds(ctx) + sessions.START_SECONDS
        answer = self._session.call(tool, arguments, timeout=seconds, check=ctx.check)
        said = "\n".join(block.get("text", "") for block in answer["content"])
        if answer.get("isError") or said.startswith("Unable to navigate"):
            if "ERR_SOCKS" in said and (why := self._tunnel.latest()):
                raise type(why)(why.message, why.next_step)
            told = f"{results.label('chrome-devtools-mcp')}\n{clip(said, 2_000)}"
            raise NexusError(f"{tool} failed. {told}\n", f"Check the arguments. Nexus is tested with {PACKAGE}.")
        return said

    def go(self, ctx: Context, url: str) -> None:
        from nexus_core.gateway.web import client

        self.call(ctx, "navigate_page", type="url", url=url, timeout=int(client.seconds(ctx) * 1_000))
        self.url = url

    def snapshot(self, ctx: Context, offset: int = 0) -> Result:
        text = self.call(ctx, "take_snapshot")
        if found := re.search(r'RootWebArea.* url="(.*?)"', text):
            self.url = found[1]
        return {"url": self.url} | excerpts.part(ctx, text, offset, excerpts.WHOLE)


@contextmanager
def _at(ctx: Context, url: str) -> Iterator[_Devtools]:
    url = sessions.admitted(ctx, url)
    with sessions.held(ctx, _Devtools, may_start=bool(url)) as browser:
        if url:
            browser.go(ctx, url)
        yield browser


def _text(result: Result) -> str:
    return excerpts.part_text(result, result["url"])


@operation("browser_devtools_status", "read", toolset="gateway", text=sessions.status_text, atomic=False)
def status(ctx: Context) -> Result:
    """Whether chrome-devtools-mcp and a Chromium are installed, and which page is open."""
    return sessions.status(ctx, _Devtools, "devtools", program=_program, chromium=chromium.find)


@operation("browser_devtools_navigate", *_EFFECTS, toolset="gateway", text=_text, atomic=False)
def navigate(ctx: Context, *, url: str = "", console: bool = False, offset: int = 0) -> Result:
    """Open a page with Chrome DevTools, and read its text and elements, each with a uid.

    Args:
        url: Without it, read the open page again.
        console: Read its console messages and network requests instead.
    """
    excerpts.check(offset, 1)
    with _at(ctx, url) as browser:
        if not console:
            return browser.snapshot(ctx, offset)
        text = "\n".join(browser.call(ctx, tool) for tool in ("list_console_messages", "list_network_requests"))
        return {"url": browser.url} | excerpts.part(ctx, text, offset, excerpts.WHOLE)


@operation("browser_devtools_click", *_EFFECTS, toolset="gateway", text=_text, atomic=False)
def click(ctx: Context, *, uid: str) -> Result:
    """Click an element by the uid that browser_devtools_navigate gave it, and read the page again."""
    with _at(ctx, "") as browser:
        browser.call(ctx, "click", uid=one_line(uid).removeprefix("uid="))
        return browser.snapshot(ctx)


@operation("browser_devtools_screenshot", *_EFFECTS, toolset="gateway", text=pictures.text, atomic=False)
def screenshot(ctx: Context, *, url: str = "", full_page: bool = False, path: str = "") -> Result:
    """Take a screenshot with Chrome DevTools.

    Args:
        url: Without it, the open page.
        path: A .png or .jpg file in the workspace to save it as.
    """
    file = pictures.target(ctx, path)
    with _at(ctx, url) as browser:
        # Past 2 MB it answers with a file in any case.
        format = pictures.format_of(file)
        made = Path(browser.folder, f"page.{format}")
        browser.call(ctx, "take_screenshot", format=format, fullPage=full_page, filePath=str(made))
        return pictures.saved(ctx, made.read_bytes(), file, browser.url)


@operation("browser_devtools_performance", *_EFFECTS, toolset="gateway", text=_text, atomic=False)
def performance(ctx: Context, *, url: str = "") -> Result:
    """Trace a page's load with Chrome DevTools: its Core Web Vitals, and what slows it.

    Args:
        url: Without it, the open page is loaded again.
    """
    with _at(ctx, url) as browser:
        text = browser.call(ctx, "performance_start_trace", reload=True, autoStop=True)
        # Over half of it teaches a model to use tools of that server which Nexus does not pass on.
        text = re.sub(r"(?m)^ +example question: .*\n", "", text.partition("\n## Details on call tree")[0])
        return {"url": browser.url} | excerpts.part(ctx, text, 0, excerpts.WHOLE)
