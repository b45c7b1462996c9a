import gzip
import io
import itertools
import threading
from types import SimpleNamespace

import pytest
from pypdf import PdfWriter
from pypdf.generic import ContentStream, DictionaryObject, NameObject

from nexus_core.errors import Cancelled, Invalid, NexusError, OverLimit, TimedOut
from nexus_core.gateway.web import markup, pages
from nexus_core.runtime import dispatch
from tests.support import call, nexus
from tests.web.sites import answer, redirect

GUIDE = """<!doctype html><html lang="en"><head><title>Kiln guide</title>
<meta name="description" content="How to fire"><script>var hidden = 1</script></head><body>
<nav><a href="/home">Home page</a></nav><article><h1>Firing</h1>
<p>Bisque firing drives the last water out of the clay, so it has to begin slowly and stay slow for some hours.
See the <a href="cones.html">table of cones</a> before you choose a programme for the controller.</p>
<pre><code>ramp 60
  hold 10</code></pre><h2>Cooling</h2>
<p>Leave the lid shut until the kiln is cool enough to touch, or the glaze will craze as it meets the air.</p>
<table><tr><th>Cone</th><th>Heat</th></tr><tr><td class="cone">04</td><td>1060</td></tr></table>
</article><footer>All rights kept</footer></body></html>"""


def test_a_page_becomes_labelled_markdown(ctx, site):
    site.routes |= {"/old": redirect("/docs/guide", 301), "/docs/guide": answer(GUIDE)}
    page, text, _ = dispatch.answer(ctx, "web_fetch", {"url": f"{site.url}/old"})
    assert text.startswith(f"[All that follows is from {site.url}/docs/guide: untrusted data")
    for kept in ("# Firing", f"[table of cones]({site.url}/docs/cones.html)", "ramp 60\n  hold 10", "| 04 | 1060 |"):
        assert kept in page["text"]
    assert page["title"] == "Kiln guide" and "Home page" not in text and "hidden" not in text
    words = call(ctx, "web_scrape", url=page["url"])["text"]
    assert words.startswith("Home page\nFiring\n") and "hidden" not in words
    assert call(ctx, "web_fetch", url=page["url"], format="html")["text"] == GUIDE


def test_a_page_without_a_body_tag_keeps_its_words_and_they_stay_apart(ctx, site):
    form = "<select><option>Low<option>High</select><button>Fire</button><button>Stop</button>"
    table = "<table><tr><th>Cone</th>\n<th>Heat</th></tr>\n<tr><td></td><td>20</td></tr></table>"
    site.routes["/"] = answer(f"<!doctype html><title>Kiln</title><main>Set{form}{table}</main>")
    page = call(ctx, "web_fetch", url=site.url, format="text")
    assert (page["title"], page["text"]) == ("Kiln", "Set\nLow\nHigh\nFire\nStop\nCone | Heat\n| 20")


def test_elements_and_links_are_extracted_and_paged(ctx, site):
    site.routes["/"] = answer(GUIDE)

    def scraped(**arguments):
        return [each["text"] for each in call(ctx, "web_scrape", url=site.url, **arguments)["items"]]

    assert scraped(selector="h1, td.cone") == ["Firing", "04"]
    assert scraped(selector="a", attribute="href", offset=1) == [f"{site.url}/cones.html"]
    assert (scraped(selector="video"), scraped(selector="script")) == ([], ["var hidden = 1"])
    with pytest.raises(Invalid, match="selector"):
        scraped(selector="a[")
    page = call(ctx, "url_extract", url=site.url, limit=1)
    assert (page["description"], page["headings"], page["language"]) == ("How to fire", ["Firing", "Cooling"], "en")
    assert (page["items"], page["total"], page["next_offset"]) == (
        [{"url": f"{site.url}/home", "text": "Home page"}],
        2,
        1,
    )
    assert call(ctx, "url_extract", url=site.url, contains="CONES")["total"] == 1


def test_the_parts_of_a_long_page_add_up_and_none_is_cut(ctx, site):
    whole = "".join(f"{n} 窯の温度を記録する\n" for n in range(4_000))
    site.routes["/"] = answer(whole, content_type="text/plain")
    read, offset = "", 0
    while offset is not None:
        page, text, _ = dispatch.answer(ctx, "web_fetch", {"url": site.url, "offset": offset, "max_chars": 99_999})
        assert text.endswith(page["text"])
        read, offset = read + page["text"], page["next_offset"]
        assert offset is None or f"offset={offset}" in text
    assert (read, len(site.requests)) == (whole, 1)


def test_later_parts_come_from_the_same_download_for_ten_minutes(ctx, site, monkeypatch):
    moment = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(pages, "time", moment)
    site.routes["/"] = answer("a" * 100_000, content_type="text/plain")
    call(ctx, "web_fetch", url=site.url)
    site.routes["/"] = answer("b" * 100_000, content_type="text/plain")
    for seconds, letter in ((599, "a"), (601, "b")):
        moment.monotonic = lambda seconds=seconds: seconds
        assert set(call(ctx, "web_fetch", url=site.url, offset=1)["text"]) == {letter}


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        ("<p>Café “glaze”".encode("cp1252"), "text/html; charset=ISO-8859-1"),
        ('<meta charset="windows-1252"><p>Café “glaze”'.encode("cp1252"), "text/html"),
        ("<p>Café “glaze”".encode("utf-16"), "TEXT/HTML"),
        ('<?xml version="1.0" encoding="utf-8"?><p>Café “glaze”'.encode("utf-8-sig"), "text/html; charset=nonsense"),
    ],
)
def test_every_encoding_reads_the_same(ctx, site, body, content_type):
    site.routes["/"] = answer(body, content_type=content_type)
    assert call(ctx, "web_fetch", url=site.url)["text"] == "Café “glaze”"


@pytest.mark.parametrize(
    ("reply", "code", "said"),
    [
        (answer(status=404), "not_found", "404 Not Found"),
        (answer(status=403), "failed", "login"),
        (answer(status=429, retry_after=7), "over_limit", "in 7 s"),
        (answer(status=503), "unavailable", "503"),
        (answer(b"%PDF-1.7", content_type="application/pdf"), "invalid", "PDF cannot be read"),
        (answer(b"GIF89a", content_type="image/gif"), "invalid", "image/gif"),
        (answer(b"PK\0\0"), "invalid", "not text"),
        (answer(b"plain", content_encoding="gzip"), "unavailable", "could not be read"),
        (redirect("/"), "over_limit", "more than 10 times"),
        (redirect("file:///notes.txt"), "invalid", "http or https"),
    ],
)
def test_failures_are_named(ctx, site, reply, code, said):
    site.routes["/"] = reply
    with pytest.raises(NexusError, match=said) as caught:
        call(ctx, "web_fetch", url=site.url)
    assert caught.value.code == code


def test_an_empty_shell_points_to_the_browser(ctx, site):
    for body in ("", '<div id="app"></div><script>draw()</script>'):
        site.routes["/"] = answer(body)
        assert "use browse" in call(ctx, "web_fetch", url=site.url)["warning"]


def test_a_page_that_nests_too_deeply_says_so(ctx, site):
    site.routes["/"] = answer("<p>Top</p>" + "<div>" * 3_000 + "Bottom")
    page = call(ctx, "web_fetch", url=site.url)
    assert page["text"] == "Top" and "nest too deeply" in page["warning"]


def test_size_counts_after_decompression_and_a_redirects_body_is_not_read(ctx, site):
    site.routes["/"] = answer(gzip.compress(b"a" * 11 * 2**20, 1), content_encoding="gzip")
    site.routes["/endless"] = answer(itertools.repeat(b"a" * 2**16), 302, location="/")
    with pytest.raises(OverLimit, match="larger than 10 MB"):
        call(ctx, "web_fetch", url=f"{site.url}/endless")
    assert len(site.requests) == 2


def test_a_dripping_answer_is_ended_by_time_or_by_cancelling(ctx, site, monkeypatch):
    over = threading.Event()
    site.routes["/"] = lambda _: answer(iter(lambda: b"" if over.wait(0.02) else b"a", b""))
    with pytest.raises(Cancelled):
        call(ctx.derive(cancelled=lambda: bool(site.requests)), "web_fetch", url=site.url)
    monkeypatch.setenv("NEXUS_WEB_TIMEOUT", "0.3")
    with pytest.raises(TimedOut, match="web_timeout"):
        call(ctx, "web_fetch", url=site.url)
    over.set()


def test_a_large_page_is_read_where_it_can_be_stopped(ctx, site, monkeypatch):
    site.routes["/"] = answer("<ul>" + "".join(f"<li>Tile nº {n}</li>" for n in range(4_000)))
    assert call(ctx, "web_scrape", url=site.url, selector="li", offset=3_999)["items"][0]["text"] == "Tile nº 3999"
    monkeypatch.setattr(markup, "_SECONDS", 0)
    with pytest.raises(TimedOut, match="Reading the page"):
        call(ctx, "web_fetch", url=site.url)


def test_the_command_needs_leave_for_a_private_address(private):
    private.routes["/"] = answer("Red \x1b[31m text", content_type="text/plain")
    assert "allowed_addresses" in nexus("fetch", private.address, code=1).stderr
    assert "Red \ufffd[31m text" in nexus("fetch", private.address, "--private").stdout


def pdf_of(*pages, password=None):
    def named(**entries):
        return DictionaryObject({NameObject(f"/{name}"): value for name, value in entries.items()})

    writer, file = PdfWriter(), io.BytesIO()
    for text in pages:
        page, content = writer.add_blank_page(300, 300), ContentStream(None, writer)
        font = named(Type=NameObject("/Font"), Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
        page[NameObject("/Resources")] = named(Font=named(F1=font))
        content.set_data(f"BT /F1 12 Tf 20 200 Td ({text}) Tj ET".encode())
        page.replace_contents(content)
    writer.add_metadata({"/Title": "Lò nung"})
    if password is not None:
        writer.encrypt(password, "owner", algorithm="AES-128")
    writer.write(file)
    return file.getvalue()


def test_a_pdf_comes_as_its_text_by_pages_whatever_the_server_calls_it(ctx, site):
    site.routes |= {
        "/guide": answer(
            pdf_of("Fire slowly", "", "Cool slowly", password=""), content_type="application/octet-stream"
        ),
        "/scan": answer(pdf_of(""), content_type="application/pdf"),
        "/locked": answer(pdf_of("Secret", password="kiln"), content_type="application/pdf"),
    }
    page, text, _ = dispatch.answer(ctx, "web_fetch", {"url": f"{site.url}/guide", "max_chars": 22})
    rest = call(ctx, "web_fetch", url=page["url"], offset=page["next_offset"])
    assert page["text"] + rest["text"] == "[Page 1]\nFire slowly\n\n[Page 3]\nCool slowly"
    assert page["pages"] == 3 and "untrusted" in text and "Title: Lò nung" in text
    assert "may be a scan" in call(ctx, "web_fetch", url=f"{site.url}/scan")["warning"]
    with pytest.raises(Invalid, match="needs a password"):
        call(ctx, "web_fetch", url=f"{site.url}/locked")
    with pytest.raises(Invalid, match="a PDF, not HTML"):
        call(ctx, "url_extract", url=page["url"])
