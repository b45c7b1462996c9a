"""The address policy: which hosts a caller may reach. Whoever asks must connect to the addresses that it returns."""

import asyncio
import ipaddress
import re
import socket
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlsplit

from nexus_core.errors import Forbidden, Invalid, NotFound
from nexus_core.masking import bare_urls
from nexus_core.runtime import policy
from nexus_core.runtime.context import Context
from nexus_core.store.fields import shown

Address = ipaddress.IPv4Address | ipaddress.IPv6Address
Network = ipaddress.IPv4Network | ipaddress.IPv6Network
URL_LIMIT = 8_000

_WRAPS_IPV4 = [ipaddress.ip_network(each) for each in ("::ffff:0:0/96", "64:ff9b::/96")]
_PUBLIC_IPV6 = ipaddress.ip_network("2000::/3")
# Clouds hand out credentials at these, so allowing private addresses as a whole does not open them.
_METADATA = [
    ipaddress.ip_network(each)
    for each in ("169.254.0.0/16", "fe80::/10", "fd00:ec2::/32", "100.100.100.200", "168.63.129.16", "192.0.0.0/24")
]


class Allowed(NamedTuple):
    """One entry of `allowed_addresses`."""

    place: str | Network
    port: int | None

    def covers(self, host: str, port: int, address: Address | None) -> bool:
        if self.port not in (None, port):
            return False
        if not isinstance(self.place, str):
            return address is not None and address in self.place
        return host == self.place or (self.place.startswith("*.") and host.endswith(self.place[1:]))


class Rules(NamedTuple):
    allowed: tuple[Allowed, ...] = ()
    private: bool = False
    public: bool = True
    proxy: str = ""

    def trusting(self, url: str) -> "Rules":
        """With the host and port of a service that the user configured."""
        host, port = endpoint(url)
        return self._replace(allowed=(*self.allowed, Allowed(host, port)))

    def permits(self, host: str, port: int, address: Address | None) -> bool:
        """Without an address, whether the name alone is enough."""
        address = address and _unwrapped(address)
        if any(each.covers(host, port, address) for each in self.allowed):
            return True
        if address is None or address.is_multicast or any(address in network for network in _METADATA):
            return False
        is_public = address.is_global and (address.version == 4 or address in _PUBLIC_IPV6)
        return self.public if is_public else self.private

    async def admit(self, host: str, port: int) -> list[str]:
        """The host's addresses, if every one is allowed."""
        host = host.lower().rstrip(".")
        name = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        advice = f'The user can add "{name}" to allowed_addresses in config.toml.'
        try:
            found = [ipaddress.ip_address(host)]
        except ValueError:
            if not self.public and not self.permits(host, port, None):
                raise Forbidden(f"{shown(host)} is not among the allowed addresses.", advice) from None
            try:
                found = [ipaddress.ip_address(each) for each in await resolve(host)]
            except (OSError, UnicodeError):
                raise NotFound(f"The host {shown(host)} was not found.", "Check the name and the network.") from None
        if not all(self.permits(host, port, address) for address in found):
            why = "is a private address, or leads to one" if self.public else "is not among the allowed addresses"
            raise Forbidden(f"{shown(name)} {why}.", advice)
        return [str(address) for address in found]


async def resolve(host: str) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(each[4][0]) for each in found))


def _unwrapped(address: Address) -> Address:
    """Some IPv6 addresses are another way to write an IPv4 one."""
    if isinstance(address, ipaddress.IPv4Address):
        return address
    if any(address in network for network in _WRAPS_IPV4):
        return ipaddress.IPv4Address(address.packed[-4:])
    return address.sixtofour or address


def rules(ctx: Context) -> Rules:
    return Rules(
        tuple(entry(text) for text in policy.listed(ctx, "allowed_addresses")),
        private=policy.allows(ctx, "allow_private_addresses"),
        public=policy.allows(ctx, "allow_public_addresses"),
        proxy=ctx.settings.text("web_proxy"),
    )


def entry(text: str) -> Allowed:
    with suppress(ValueError):
        return Allowed(ipaddress.ip_network(text, strict=False), None)
    with suppress(ValueError):
        parts = urlsplit(text if "://" in text else f"//{text}")
        host, port = (parts.hostname or "").rstrip(".").encode("idna").decode(), parts.port
        if not parts.path.strip("/"):
            with suppress(ValueError):
                return Allowed(ipaddress.ip_network(host), port)
            if re.fullmatch(r"(\*\.)?[\w.-]+", host):
                return Allowed(host, port)
    raise Invalid(
        f"The setting allowed_addresses cannot hold {shown(text)}.",
        "Use entries such as localhost:3000, *.corp.example or 10.1.0.0/16.",
    )


def clean(url: str) -> str:
    """An address as people type it, in the one spelling that every client reads alike."""
    import httpx2

    text = url.strip().removeprefix("<").removesuffix(">")
    if not re.match(r"[A-Za-z][A-Za-z0-9+.-]*:(?!\d+(?:[/?#]|$))", text):
        is_local = re.match(r"(?i)(localhost|[\d.]+|\[.*\])(?:[:/?#]|$)", text)
        text = f"{'http' if is_local else 'https'}://{text.removeprefix('//')}"
    with suppress(httpx2.InvalidURL, ValueError):
        parsed = httpx2.URL(text)
        usable = parsed.scheme in ("http", "https") and parsed.host and parsed.port != 0
        # A browser ends the host at a backslash, where other clients read on.
        if usable and (parsed.port or 1) in range(2**16) and len(text) <= URL_LIMIT and "\\" not in text.split("/")[2]:
            return str(parsed)
    raise Invalid(
        f"url cannot be {shown(bare_urls(url[:300]))}.",
        f"Use an http or https address of at most {URL_LIMIT:,} characters.",
    )


def endpoint(url: str) -> tuple[str, int]:
    parts = urlsplit(url)
    return (parts.hostname or "").rstrip("."), parts.port or (443 if parts.scheme == "https" else 80)
