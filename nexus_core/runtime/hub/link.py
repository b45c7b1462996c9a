"""The way to a hub: its address, this machine's token, and one request. Hooks load this, so it needs no library."""

import json
import os
import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from nexus_core import errors
from nexus_core.errors import Forbidden, Invalid, NexusError, OverLimit, Unavailable
from nexus_core.masking import bare_urls
from nexus_core.text import one_line

REQUEST_LIMIT, REPLY_LIMIT = 4 * 2**20, 64 * 2**20
CONNECT_SECONDS = 5.0

_PORTS = {"http": 80, "https": 443}
_LOCAL = "To work on this machine's own store meanwhile, set NEXUS_URL=off."


class Unreachable(Unavailable):
    """No answer came."""


class Link(NamedTuple):
    url: str
    token: str
    bridged: bool = False
    """It comes from the variables of mcp-nexus's bridge, whose users expect the search tools."""

    @property
    def name(self) -> str:
        """The address without anything secret in it."""
        return bare_urls(self.url)

    def post(self, body: dict[str, Any], seconds: float, check: Callable[[], object] = bool) -> dict[str, Any]:
        """A socket's time limit covers neither looking up a name nor a slow drip, so a thread does the waiting."""
        data = json.dumps(body, default=str).encode()
        if len(data) > REQUEST_LIMIT:
            raise Invalid(f"The call is larger than {REQUEST_LIMIT // 2**20} MiB.", "Split it into several.")
        connection, path = self._connection(min(seconds, CONNECT_SECONDS))
        outcome: list[Any] = []
        sent = False

        def exchange() -> None:
            nonlocal sent
            try:
                connection.connect()
                connection.sock.settimeout(seconds)
                sent = True
                headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
                connection.request("POST", path, data, headers)
                reply = connection.getresponse()
                outcome.append((reply.status, reply.read(REPLY_LIMIT + 1)))
            except Exception as error:  # noqa: BLE001
                outcome.append(error)
            finally:
                connection.close()

        thread, until = threading.Thread(target=exchange, daemon=True), time.monotonic() + seconds
        thread.start()
        while not outcome and time.monotonic() < until:
            thread.join(0.05)
            if not outcome:
                check()
        if outcome and isinstance(outcome[0], tuple):
            return self._read(*outcome[0])
        why = one_line(str(outcome[0])) if outcome else "timed out"
        if sent:
            raise Unreachable(f"The hub at {self.name} gave no answer ({why}).", "Look before you repeat a write.")
        raise Unreachable(f"The hub at {self.name} cannot be reached ({why}).", f"Nothing was changed. {_LOCAL}")

    def _connection(self, seconds: float) -> tuple[Any, str]:
        from http import client

        if not self.url:
            raise Invalid(
                "hub.json in the Nexus home cannot be read.", "Run `nexus hub join` again, or `nexus hub leave`."
            )
        if not self.token:
            raise Invalid(f"There is no token for the hub at {self.name}.", "Set NEXUS_TOKEN, or run `nexus hub join`.")
        if not (self.token.isascii() and self.token.isprintable()):
            raise Invalid("The hub's token has characters that no token has.", "Copy it again.")
        try:
            parts = urlsplit(self.url)
            kind = {"http": client.HTTPConnection, "https": client.HTTPSConnection}[parts.scheme]
            if not parts.hostname:
                raise ValueError
            return kind(parts.hostname, parts.port or _PORTS[parts.scheme], timeout=seconds), f"{parts.path}/call"
        except (ValueError, KeyError, client.InvalidURL):
            raise Invalid(f"{self.name!r} is not a hub's address.", "Write it as http://HOST:PORT.") from None

    def _read(self, status: int, data: bytes) -> dict[str, Any]:
        if len(data) > REPLY_LIMIT:
            raise OverLimit(f"The hub's answer is larger than {REPLY_LIMIT // 2**20} MiB.", "Ask for less at once.")
        try:
            reply = json.loads(data)
        except (ValueError, RecursionError):
            reply = None
        reply = reply if isinstance(reply, dict) else {}
        error = reply.get("error")
        if status == 200 and isinstance(error, dict):
            raise _rebuilt(error)
        if status == 200 and ("result" in reply or "questions" in reply):
            return reply
        said = one_line(str(error or f"It answered with status {status}."), 400)
        if status in (401, 403, 421):
            raise Forbidden(f"The hub at {self.name} refused the call.", said)
        if status == 429:
            raise OverLimit(f"The hub at {self.name} refused the call.", said)
        if status == 413:
            raise Invalid(f"The call is too large for the hub at {self.name}.", "Split it into several.")
        raise Unavailable(f"{self.name} answered with status {status}, and not as a hub.", "Check the address.")


def _rebuilt(error: dict[str, Any]) -> NexusError:
    kinds = {kind.code: kind for kind in vars(errors).values() if isinstance(kind, type) and hasattr(kind, "code")}
    step = str(error.get("next_step", ""))
    return kinds.get(error.get("code"), NexusError)(str(error.get("message")).removesuffix(f" {step}"), step)


def base(url: str) -> str:
    """People copy the address with or without its scheme and `/mcp`."""
    url = url.strip().partition("?")[0].rstrip("/").removesuffix("/mcp")
    return url if "://" in url else f"http://{url}"


def find(saved_file: str) -> Link | None:
    """The variables win over what `nexus hub join` saved. A saved token goes only to the hub that it was saved for."""
    own = os.environ.get("NEXUS_URL", "").strip()
    if own.lower() == "off":
        return None
    bridge = os.environ.get("TAVILY_BRIDGE_MCP_URL", "").strip() or os.environ.get("TAVILY_BRIDGE_BASE_URL", "").strip()
    token = (os.environ.get("NEXUS_TOKEN") or os.environ.get("TAVILY_BRIDGE_MCP_TOKEN", "")).strip()
    url = own or bridge
    if not (url and token) and (saved := _saved(saved_file)) and (not url or base(url) == saved.url):
        return Link(saved.url, token or saved.token)
    return Link(base(url), token, bridged=not own) if url else None


def _saved(path: str) -> Link | None:
    try:
        with open(path, encoding="utf-8-sig") as file:
            saved = json.load(file)
        return Link(base(saved["url"]), saved["token"].strip())
    except FileNotFoundError:
        return None
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        # Still joined, so that nothing meant for the team is quietly kept here.
        return Link("", "")
