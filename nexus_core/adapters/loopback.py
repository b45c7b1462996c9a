"""Whether an address means this machine. No name is looked up."""

import ipaddress
from contextlib import suppress
from functools import lru_cache
from urllib.parse import urlsplit


@lru_cache(maxsize=64)
def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def is_local_url(url: str) -> bool:
    return is_loopback(urlsplit(url).hostname or "")
