"""One request to Tavily or Brave, and what its status means for the key that made it."""

import json
import math
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from functools import cache
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar
from urllib.parse import urlsplit

from nexus_core.adapters.loopback import is_local_url
from nexus_core.gateway.keys.config import Config
from nexus_core.masking import MASK, mask
from nexus_core.runtime import progress
from nexus_core.runtime.context import Context
from nexus_core.text import one_line

if TYPE_CHECKING:
    import httpx2

T = TypeVar("T")
Trouble = Literal["key", "rate", "credits", "request", "server", "timeout"]

REPLY_LIMIT = 50 * 2**20
_POLL = 0.1
_SETTING_UP = threading.Lock()


class Request(NamedTuple):
    path: str
    body: dict[str, Any] | None = None
    """With one it is a POST."""
    query: dict[str, Any] | None = None
    timeout: float = 60


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    data: dict[str, Any]


class Failure(Exception):
    def __init__(self, trouble: Trouble, detail: str, reply: Reply | None = None) -> None:
        super().__init__(detail)
        self.trouble = trouble
        self.status, self.headers = (reply.status, reply.headers) if reply else (0, {})


def pause(ctx: Context, seconds: float, why: str) -> None:
    until = time.monotonic() + seconds
    while (left := until - time.monotonic()) > 0:
        ctx.check()
        progress.tell(why, 0, 0)
        time.sleep(min(left, _POLL))
    ctx.check()


def begin(work: Callable[[], T]) -> Future[T]:
    """On a thread that never keeps the process from ending."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:  # noqa: BLE001
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def finish(ctx: Context, future: Future[T], why: str, timeout: float = math.inf) -> T:
    """Wait for it in a way that can be cancelled."""
    until = time.monotonic() + timeout
    while not wait([future], _POLL).done:
        ctx.check()
        progress.tell(why, 0, 0)
        if time.monotonic() > until:
            raise Failure("timeout", f"no answer within {timeout:g} s")
    return future.result()


def client(config: Config, provider: str) -> "httpx2.Client":
    with _SETTING_UP:
        return _client(is_local_url(config[f"{provider}_base_url"]))


@cache
def _client(loopback: bool) -> "httpx2.Client":
    import httpx2

    return httpx2.Client(trust_env=not loopback)


def send(ctx: Context, config: Config, provider: str, secret: str, request: Request) -> Reply:
    """A successful reply, or a `Failure`. Redirects are not followed, as they would take the key along."""
    import httpx2

    base, http = config[f"{provider}_base_url"].rstrip("/"), client(config, provider)
    if provider == "brave" and not urlsplit(base).path:
        base += "/res/v1"
    login = {"Authorization": f"Bearer {secret}"} if provider == "tavily" else {"X-Subscription-Token": secret}
    abandoned = threading.Event()

    def fetch() -> tuple[int, Mapping[str, str], bytearray]:
        with http.stream(
            "GET" if request.body is None else "POST",
            base + request.path,
            json=request.body,
            params=request.query,
            headers=login | {"Accept": "application/json"},
            timeout=request.timeout,
        ) as response:
            content = bytearray()
            for piece in response.iter_bytes():
                content += piece
                if len(content) > REPLY_LIMIT or abandoned.is_set():
                    raise Failure("request", f"the reply is larger than {REPLY_LIMIT // 2**20} MB")
            return response.status_code, response.headers, content

    try:
        status, headers, content = finish(ctx, begin(fetch), f"Asking {provider.title()}", request.timeout)
    except httpx2.ReadTimeout:
        raise Failure("timeout", f"no answer within {request.timeout:g} s") from None
    except httpx2.HTTPError as error:
        raise Failure("server", f"{base} cannot be reached ({str(error) or type(error).__name__})") from None
    except (httpx2.InvalidURL, UnicodeError) as error:
        raise Failure("request", f"the request cannot be sent ({type(error).__name__})") from None
    finally:
        abandoned.set()
    try:
        data = json.loads(content)
    except (ValueError, RecursionError):
        data = None
    reply = Reply(status, headers, as_object(data))
    if status < 300 and (isinstance(data, dict) or status == 202):
        return reply
    trouble, words = (_tavily_error if provider == "tavily" else _brave_error)(reply)
    if status < 400:
        trouble, words = "server", "the reply is not a JSON object"
    words = one_line(mask(words.replace(secret, MASK) if len(secret) > 5 else words), 300).rstrip(".")
    raise Failure(trouble, f"HTTP {status}" + (f", {words}" if words else ""), reply)


def _tavily_error(reply: Reply) -> tuple[Trouble, str]:
    detail = reply.data.get("detail")
    words = as_object(detail).get("error") or reply.data.get("error") or detail or ""
    if isinstance(words, list):
        words = _complaints(words)
    troubles: dict[int, Trouble] = {401: "key", 429: "rate", 432: "credits", 433: "credits"}
    return troubles.get(reply.status, "server" if reply.status >= 500 else "request"), str(words)


def _brave_error(reply: Reply) -> tuple[Trouble, str]:
    error = as_object(reply.data.get("error"))
    code = error.get("code")
    parts = (code, error.get("detail"), _complaints(as_object(error.get("meta")).get("errors")))
    words = " ".join(str(part) for part in parts if part)
    if reply.status == 401 or code == "SUBSCRIPTION_TOKEN_INVALID":
        return "key", words
    if reply.status == 402 or code in ("QUOTA_LIMITED", "USAGE_LIMIT_EXCEEDED"):
        return "credits", words
    return "rate" if reply.status == 429 else "server" if reply.status >= 500 else "request", words


def _complaints(errors: Any) -> str:
    """Both providers list the parameters that they refuse as FastAPI does."""
    return "; ".join(f"{(as_list(it.get('loc')) or [''])[-1]}: {it.get('msg', '')}" for it in objects(errors))


def as_object(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def objects(value: Any) -> list[dict[str, Any]]:
    return [item for item in as_list(value) if isinstance(item, dict)]


def as_text(value: Any) -> str:
    return value.encode(errors="replace").decode() if isinstance(value, str) else ""


def as_number(value: Any) -> float | None:
    try:
        return number if 0 <= (number := float(value)) < 1e15 else None
    except (TypeError, ValueError, OverflowError):
        return None


def brave_limit(headers: Mapping[str, str], name: str) -> tuple[float | None, float | None]:
    """One of Brave's X-RateLimit headers: its figure for the second, and for the month."""
    second, _, month = headers.get(f"x-ratelimit-{name}", "").partition(",")
    return as_number(second), as_number(month)
