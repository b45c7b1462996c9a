import socket

import pytest

from nexus_core.gateway.web import addresses
from tests.web.sites import Site


@pytest.fixture(autouse=True)
def names(monkeypatch):
    """The only resolver. Each name has a list of answers, of which the last repeats."""
    known = {}

    async def resolve(host):
        if host not in known:
            raise socket.gaierror
        return known[host].pop(0) if known[host][1:] else known[host][0]

    monkeypatch.setattr(addresses, "resolve", resolve)
    return known


@pytest.fixture
def site(monkeypatch):
    """A server that the user has allowed."""
    with Site() as server:
        monkeypatch.setenv("NEXUS_ALLOWED_ADDRESSES", server.address)
        yield server


@pytest.fixture
def private():
    """A server that nobody has allowed."""
    with Site() as server:
        yield server


@pytest.fixture
def defaults(no_model, monkeypatch):
    """The policy as users get it. Only for this process, where the resolver is fake."""
    monkeypatch.delenv("NEXUS_ALLOW_PUBLIC_ADDRESSES")
