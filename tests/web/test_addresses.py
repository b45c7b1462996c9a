"""What is said here of other addresses is asked of `permits`, which opens no socket."""

import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from hypothesis import given
from hypothesis import strategies as st

from nexus_core.errors import Forbidden, Invalid, NotFound, Unavailable
from nexus_core.gateway.proxy import live
from nexus_core.gateway.web import addresses
from nexus_core.gateway.web.addresses import Rules
from nexus_core.runtime import policy
from tests.gateway.test_proxy_http import adder, connect, serving
from tests.support import call
from tests.web.sites import Site, answer, redirect

pytestmark = pytest.mark.usefixtures("defaults")


def permits(rules, address, host="any.test", port=80):
    return rules.permits(host, port, ip_address(address))


def test_addresses_are_sorted_into_public_private_and_never():
    for address in ("93.184.215.14", "2606:2800::1", "64:ff9b::93.184.215.14"):
        assert permits(Rules(), address) and not permits(Rules(public=False), address)
    for address in ("127.0.0.1", "0.0.0.0", "10.0.0.7", "172.16.0.7", "100.64.0.7", "::1", "::", "fc00::7", "fec0::7"):
        assert not permits(Rules(), address) and permits(Rules(private=True), address)
    for address in ("169.254.0.7", "fe80::7", "::ffff:169.254.0.7", "224.0.0.7"):
        assert not permits(Rules(private=True), address)


@given(st.ip_addresses(v=4))
def test_writing_an_address_as_ipv6_changes_nothing(address):
    digits = address.packed.hex()
    for spelling in (f"::ffff:{address}", f"64:ff9b::{address}", f"2002:{digits[:4]}:{digits[4:]}::"):
        assert permits(Rules(), spelling) == permits(Rules(), address)


@given(st.text("htps:/@[]\\.#?%a1é \n-x", max_size=20), st.sampled_from(["", "http://", "http:"]))
def test_any_text_is_a_web_address_or_is_refused(text, start):
    try:
        url = addresses.clean(start + text)
    except Invalid:
        return
    assert url.startswith(("http://", "https://")) and addresses.endpoint(url)[1] > 0


def test_addresses_as_people_type_them():
    assert addresses.clean(" Docs.test/a b\n") == "https://docs.test/a%20b"
    assert addresses.clean("localhost:3000/x") == "http://localhost:3000/x"
    assert addresses.clean("<HTTP://bücher.test>") == "http://xn--bcher-kva.test"
    for url in ("", "file:///notes.txt", "javascript:go()", "data:,x", "http://a.test:99999", "http://a.test\\@b.test"):
        with pytest.raises(Invalid, match="url cannot be"):
            addresses.clean(url)


def test_the_user_allows_names_ports_and_networks(ctx, monkeypatch):
    monkeypatch.setenv("NEXUS_ALLOWED_ADDRESSES", "http://LocalHost:3000/, *.corp.test; 10.1.0.0/16, [::1]:81")
    rules = addresses.rules(ctx)
    assert permits(rules, "127.0.0.1", "localhost", 3000) and not permits(rules, "127.0.0.1", "localhost", 3001)
    assert permits(rules, "10.9.0.1", "wiki.corp.test") and not permits(rules, "10.9.0.1", "notcorp.test")
    assert permits(rules, "10.1.2.3") and permits(rules, "::1", port=81) and not permits(rules, "::1")
    monkeypatch.setenv("NEXUS_ALLOWED_ADDRESSES", "10.1.0.0/99")
    with pytest.raises(Invalid, match="allowed_addresses"):
        addresses.rules(ctx)


def test_a_private_address_is_refused_however_it_is_reached(ctx, site, private, names):
    names["inner.test"] = names["2130706433"] = [["127.0.0.1"]]
    for host in ("127.0.0.1", "inner.test", "INNER.test.", "2130706433", "[::ffff:127.0.0.1]"):
        url = f"http://{host}:{private.port}/"
        site.routes |= {"/a": redirect("/b"), "/b": redirect(url)}
        with pytest.raises(Forbidden, match=r"private address.*allowed_addresses"):
            call(ctx, "web_fetch", url=url)
        with pytest.raises(Forbidden, match="redirects to a refused address"):
            call(ctx, "url_extract", url=f"{site.url}/a")
    assert private.connections == 0
    with pytest.raises(NotFound, match=r"gone\.test"):
        call(ctx, "web_fetch", url="gone.test")


def test_the_address_that_was_checked_is_the_one_connected_to(ctx, site, names):
    site.routes["/"] = answer("<p>First answer")
    url = f"http://turncoat.test:{site.port}/"
    names["turncoat.test"] = [["127.0.0.1"], ["127.0.0.1", "::1"]]
    assert call(ctx, "web_fetch", url=url)["text"] == "First answer"
    assert site.requests[0].headers["host"] == f"turncoat.test:{site.port}"
    with pytest.raises(Forbidden):
        call(ctx, "web_fetch", url=url)
    assert site.connections == 1


def test_a_certificate_is_checked_against_the_name(ctx, names, tmp_path, monkeypatch):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name, day = x509.Name.from_rfc4514_string("CN=docs.test"), timedelta(days=1)
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    signed = draft.add_extension(x509.SubjectAlternativeName([x509.DNSName("docs.test")]), False)
    pem, file = serialization.Encoding.PEM, tmp_path / "site.pem"
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    file.write_bytes(signed.sign(key, hashes.SHA256()).public_bytes(pem) + secret)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(file)
    names["docs.test"] = names["other.test"] = [["127.0.0.1"]]
    with Site(tls) as site:
        monkeypatch.setenv("SSL_CERT_FILE", str(file))
        monkeypatch.setenv("NEXUS_ALLOWED_ADDRESSES", site.address)
        site.routes |= {"/": answer("<p>Sealed"), "/away": redirect(f"https://other.test:{site.port}/")}
        assert call(ctx, "web_fetch", url=f"docs.test:{site.port}")["text"] == "Sealed"
        with pytest.raises(Unavailable, match="certificate"):
            call(ctx, "web_fetch", url=f"docs.test:{site.port}/away")


def test_a_proxy_is_used_only_if_set_and_names_are_still_checked(ctx, site, private, monkeypatch):
    site.routes["/"] = answer("<p>Relayed")
    monkeypatch.setenv("HTTP_PROXY", private.url)
    call(ctx, "web_fetch", url=site.url)
    monkeypatch.setenv("NEXUS_WEB_PROXY", site.url)
    assert call(ctx, "web_fetch", url="http://outside.test/")["text"] == "Relayed"
    with pytest.raises(Forbidden):
        call(ctx, "web_fetch", url=private.url)
    assert ([each.target for each in site.requests], private.connections) == (["/", "http://outside.test/"], 0)


def test_queued_work_keeps_its_callers_rules(ctx, private, monkeypatch):
    private.routes["/"] = answer("<p>Inside")
    rights = policy.rights(ctx)
    monkeypatch.setenv("NEXUS_ALLOW_PRIVATE_ADDRESSES", "yes")
    assert call(ctx, "web_fetch", url=private.url)["text"] == "Inside"
    with policy.resume(rights, cwd=ctx.cwd) as later, pytest.raises(Forbidden):
        call(later, "web_fetch", url=private.url)


def test_an_agent_connects_only_to_allowed_mcp_servers(ctx, monkeypatch):
    agent = ctx.derive(actor="claude:wren")
    with serving(adder()) as port:
        with pytest.raises(Forbidden, match="private address"):
            connect(agent, port)
        monkeypatch.setenv("NEXUS_ALLOWED_ADDRESSES", f"127.0.0.1:{port}")
        connect(agent, port)
        assert call(agent, "mcp_call", tool="add", arguments={"a": 2})["text"] == "2"
        monkeypatch.delenv("NEXUS_ALLOWED_ADDRESSES")
        with pytest.raises(Forbidden, match="private address"):
            call(agent, "mcp_call", tool="add", arguments={"a": 2})
        live.close()
