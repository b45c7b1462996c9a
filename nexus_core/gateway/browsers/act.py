"""The user's own `browser-act` command. It runs its own browsers, so only the address given to it can be checked."""

import re
import secrets
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from nexus_core.adapters import programs
from nexus_core.errors import Invalid, NexusError, TimedOut, Unavailable
from nexus_core.gateway.browsers import pictures, sessions
from nexus_core.gateway.proxy import results
from nexus_core.gateway.web import excerpts
from nexus_core.masking import mask
from nexus_core.runtime import policy
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Effect, Result, operation
from nexus_core.store.fields import Number, shown
from nexus_core.text import clip

_EFFECTS: tuple[Effect, ...] = ("read", "exec", "network")
_SECONDS, _TEXT_LIMIT = 100, 10_000


def _program(ctx: Context) -> str:
    name = str(Path(ctx.settings.text("browser_act_path", "browser-act")).expanduser())
    if found := shutil.which(name):
        return str(Path(found).absolute())
    raise Unavailable(f"{name} was not found.", "Run `uv tool install browser-act-cli --python 3.12`.")


def _run(ctx: Context, *words: str) -> str:
    done = programs.run([_program(ctx), *words], env=policy.environment(ctx), timeout=_SECONDS, check=ctx.check)
    if done.exit_code is None:
        raise TimedOut(f"browser-act did not answer in {_SECONDS} s.", "Try again.")
    # Until it has been set up, it answers every command with this notice.
    if done.exit_code or done.stdout.startswith("[BLOCKING]"):
        said = clip(mask(f"{done.stdout}\n{done.stderr}".strip()), 2_000)
        raise NexusError(
            f"browser-act failed. {results.label('browser-act')}\n{said}\n",
            "If it needs setting up or a login, the user does that with browser-act itself.",
        )
    return done.stdout.strip()


class _Session(sessions.Browser):
    """One that Nexus opened. browser-act would keep it, and its browser, running."""

    def __init__(self) -> None:
        self.name = f"nexus-{secrets.token_hex(4)}"
        self._end: Callable[[], object] = bool

    def open(self, ctx: Context) -> None:
        command = [_program(ctx), "session", "close", self.name]
        self._end = partial(_close, command, policy.environment(ctx))

    def close(self) -> None:
        self._end()


def _close(command: list[str], env: dict[str, str]) -> None:
    """It may run as Python exits, when no thread can be started."""
    quiet = subprocess.DEVNULL
    with suppress(OSError, subprocess.SubprocessError):
        subprocess.run(command, env=env, stdin=quiet, stdout=quiet, stderr=quiet, timeout=30, check=False)


def _name(argument: str, value: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,99}", value):
        raise Invalid(f"{argument} cannot be {shown(value)}.", "browser_act_list shows the names.")
    return value


@contextmanager
def _in_session(ctx: Context, session: str) -> Iterator[Callable[..., str]]:
    if session:
        yield partial(_run, ctx, "--session", _name("session", session))
        return
    with sessions.held(ctx, _Session, may_start=False) as own:
        yield partial(_run, ctx, "--session", own.name)


def _said(ctx: Context, text: str, offset: int = 0) -> Result:
    return excerpts.part(ctx, text, offset, excerpts.WHOLE)


def _text(result: Result) -> str:
    return excerpts.part_text(result, "browser-act")


@operation("browser_act_status", "read", toolset="gateway", text=sessions.status_text, atomic=False)
def status(ctx: Context) -> Result:
    """Whether browser-act is installed, and which page was last opened with it."""
    return sessions.status(ctx, _Session, "browser-act", program=_program)


@operation("browser_act_list", *_EFFECTS, toolset="gateway", text=_text, atomic=False)
def list_browsers(ctx: Context) -> Result:
    """List browser-act's browsers and sessions."""
    return _said(ctx, "\n\n".join(_run(ctx, noun, "list") for noun in ("browser", "session")))


@operation("browser_act_navigate", *_EFFECTS, toolset="gateway", text=_text, atomic=False)
def navigate(ctx: Context, *, url: str, browser: str = "", session: str = "") -> Result:
    """Open a page with browser-act.

    Args:
        browser: An id from browser_act_list, needed for the first page.
        session: A named session, which stays open until the user closes it. By default, one that Nexus closes.
    """
    if not (url := sessions.admitted(ctx, url)):
        raise Invalid("url is empty.", "Give the page's address.")
    words = ["browser", "open", _name("browser", browser), url] if browser else ["navigate", url]
    if session:
        return _said(ctx, _run(ctx, "--session", _name("session", session), *words))
    _program(ctx)
    if not browser and not status.function(ctx)["page"]:
        raise Invalid("browser is needed for the first page.", "browser_act_list shows the ids.")
    with sessions.held(ctx, _Session, may_start=True) as own:
        said = _run(ctx, "--session", own.name, *words)
        own.url = url
        return _said(ctx, said)


@operation("browser_act_state", *_EFFECTS, toolset="gateway", text=_text, atomic=False)
def state(ctx: Context, *, session: str = "", offset: int = 0) -> Result:
    """The elements of browser-act's page, numbered for clicks and input."""
    excerpts.check(offset, 1)
    with _in_session(ctx, session) as ask:
        return _said(ctx, ask("state"), offset)


@operation("browser_act_click", *_EFFECTS, toolset="gateway", text=_text, atomic=False)
def click(ctx: Context, *, index: int, session: str = "") -> Result:
    """Click an element by its number in browser_act_state."""
    Number().clean("index", index)
    with _in_session(ctx, session) as ask:
        return _said(ctx, ask("click", str(index)))


@operation("browser_act_input", *_EFFECTS, toolset="gateway", text=_text, atomic=False)
def type_text(ctx: Context, *, index: int, text: str, session: str = "") -> Result:
    """Type into an element by its number in browser_act_state."""
    Number().clean("index", index)
    if len(text) > _TEXT_LIMIT or re.match(r"-(?!\d+(\.\d+)?$).", text, re.DOTALL):
        raise Invalid(f"text is over {_TEXT_LIMIT:,} characters, or would be read as an option.", "Use browse_type.")
    with _in_session(ctx, session) as ask:
        return _said(ctx, ask("input", str(index), text))


@operation("browser_act_extract", *_EFFECTS, toolset="gateway", text=_text, atomic=False)
def extract(ctx: Context, *, url: str = "", session: str = "", offset: int = 0) -> Result:
    """Read browser-act's open page as Markdown.

    Args:
        url: Read this one in its stealth mode instead, which needs a BrowserAct login.
    """
    excerpts.check(offset, 1)
    if url:
        return _said(ctx, _run(ctx, "stealth-extract", sessions.admitted(ctx, url)), offset)
    with _in_session(ctx, session) as ask:
        return _said(ctx, ask("get", "markdown"), offset)


@operation("browser_act_screenshot", *_EFFECTS, toolset="gateway", text=pictures.text, atomic=False)
def screenshot(ctx: Context, *, full_page: bool = False, path: str = "", session: str = "") -> Result:
    """Take a screenshot of browser-act's page.

    Args:
        path: A .png file in the workspace to save it as.
    """
    file = pictures.target(ctx, path)
    if file and pictures.format_of(file) != "png":
        raise Invalid(f"path cannot be {shown(path)}.", "End it in .png.")
    with _in_session(ctx, session) as ask, tempfile.TemporaryDirectory(prefix="nexus-") as folder:
        made = Path(folder, "page.png")
        ask("screenshot", str(made), *["--full"] * full_page)
        if not made.exists():
            raise Unavailable("browser-act saved no screenshot.", "Check the page with browser_act_state.")
        return pictures.saved(ctx, made.read_bytes(), file, "")
