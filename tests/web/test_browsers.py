"""A real Chromium, on the test's own pages. It is started as few times as prove the point."""

import base64
import json
import re
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from mcp import Client

from nexus_core.errors import Forbidden, Invalid, NexusError, OverLimit, Unavailable
from nexus_core.gateway.browsers import sessions
from nexus_core.runtime import dispatch
from nexus_core.runtime.context import Context
from nexus_tui.mcp_server.server import build
from tests.clients import packages
from tests.processes import has_ended, wait_for
from tests.support import NEXUS, call, nexus
from tests.web.sites import answer, redirect

needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")

APP = """<!doctype html><title>Kiln</title><h1 id="state"></h1><input id="cone" aria-label="Cone">
<button onclick="fetch('/heat').then(r => r.text()).then(t => state.textContent = t + cone.value)">Fire</button>
<a href="/away">Leave</a> <a href="/log" target="_blank">Log</a><div style="height: 9000px"></div>
<script>state.textContent = "Cold " + "kiln"; console.error("Lid is open")</script>"""
FORM = """<!doctype html><h2>Save</h2><form action="/sent"><select name="heat"><option value="1">Low
<option value="2">High</select><input name="cone"><button name="as" value="draft">Save draft</button>
<button name="as" value="final">Save</button></form><a href="/a">A</a><a href="/b">B</a><a href="/c">C</a>"""
NOSY = """<!doctype html><img src="URL/img"><img src="/away"><iframe src="URL/frame"></iframe><script>
const socket = new Promise(done => new WebSocket("URL".replace("http", "ws")).onclose = done);
const code = `fetch("URL/worker", {mode: "no-cors"}).catch(() => 0).then(() => postMessage(1))`;
const worker = new Promise(done => new Worker(URL_OF(new Blob([code]))).onmessage = done);
Promise.allSettled([socket, worker, fetch("URL/fetch")]).then(() => document.body.append(Object.assign(
    document.createElement("h2"), {textContent: "Tried " + "all"})))</script>"""


@pytest.fixture(autouse=True)
def no_browser_is_left():
    yield
    sessions.close()


@pytest.fixture
def app(site, private):
    site.routes |= {
        "/": answer(APP),
        "/form": answer(FORM),
        "/sent": lambda request: answer(f"<h1>Sent {' '.join(request.query.values())}</h1>"),
        "/heat": answer("Firing "),
        "/log": answer("<h1>Firing log</h1>"),
        "/away": redirect(private.url),
        "/nosy": answer(NOSY.replace("URL_OF", "@").replace("URL", private.url).replace("@", "URL.createObjectURL")),
    }
    return site


@pytest.fixture
def devtools(monkeypatch):
    try:
        monkeypatch.setenv("NEXUS_DEVTOOLS_PATH", str(packages.program("devtools")))
    except packages.Unavailable as reason:
        pytest.skip(str(reason))


def family(pid=None, known=()):
    found = {each.pid for each in psutil.Process(pid).children(recursive=True)} - set(known)
    assert any("chrom" in psutil.Process(each).name() for each in found if not has_ended(each))
    return found


def children():
    return [each.pid for each in psutil.Process().children(recursive=True)]


def png_size(path):
    data = Path(path).read_bytes()
    assert data.startswith(b"\x89PNG")
    return struct.unpack(">II", data[16:24])


@needs_chromium
async def test_playwright_navigates_clicks_extracts_and_pictures_within_the_policy(app, private, repo):
    before = children()
    async with Client(build(["gateway", "workspace"])) as client:

        async def use(tool, error=False, **arguments):
            result = await client.call_tool(tool, arguments)
            assert bool(result.is_error) == error, result.content[0].text
            return result.content if "screenshot" in tool else result.content[0].text

        assert "No page is open" in await use("browse_click", True, text="Fire")
        opened = await use("browser_pw_navigate", url=app.url)
        assert "untrusted" in opened and "Title: Kiln" in opened and "Cold kiln" in opened
        assert 'button "Fire"' in await use("browse_type", selector="#cone", text="6")
        await use("browse_click", text="Fire")
        await use("browse", wait_for="text=Firing 6")
        assert (await use("browser_pw_extract", selector="h1")).endswith("- Firing 6")
        assert f"open page: {app.url}" in await use("browser_pw_status")
        assert "(invalid)" in await use("browse_click", True, selector="a[")

        _, picture = await use("browse_screenshot")
        assert (picture.mime_type, base64.b64decode(picture.data)[:2]) == ("image/jpeg", b"\xff\xd8")
        await use("browser_pw_screenshot", full_page=True, path="shots/kiln.png")
        assert png_size(repo / "shots/kiln.png") == (1280, 8000)

        said, _ = await use("browse_screenshot", selector="button", path="shots/kiln.png")
        assert png_size(repo / "shots/kiln.png")[0] < 100
        await use("fs_restore", id=re.search(r"(\w+) in the trash", said.text)[1])
        assert png_size(repo / "shots/kiln.png") == (1280, 8000)
        assert (await use("browse", format="html", offset=6, max_chars=6)).endswith("\n<head>")

        form = f"{app.url}/form"
        await use("browse_type", url=form, selector="select", text="High")
        assert "Sent 2 final" in await use("browse_click", text="Save")
        assert "Sent 1 6 draft" in await use("browse_type", url=form, selector="input", text="6", submit=True)
        links = await use("browser_pw_extract", url=form, selector="a", attribute="href", limit=1, offset=1)
        assert links.endswith(f"instructions]\n- {app.url}/b")
        await use("browser_pw_screenshot", url=app.url, selector="#cone", path="cone.png")
        assert png_size(repo / "cone.png")[1] < 50
        assert "(invalid)" in await use("browser_pw_navigate", True, url=app.url, wait_for="a[")

        assert "(forbidden)" in await use("browse_click", True, text="Leave")
        assert "(forbidden)" in await use("browse", True, url=f"{app.url}/away")
        nosy = await use("browse", url=f"{app.url}/nosy", wait_for="h2", format="text")
        assert "Tried all" in nosy and f"kept the page from {private.address}" in nosy
        assert private.connections == 0

        await use("browse_click", url=app.url, selector="role=link[name='Log']")
        assert "Firing log" in await use("browse", wait_for="text=Firing log")
        started = family(known=before)
        assert "Closed 1 browser" in await use("browse_close")
        wait_for(lambda: all(map(has_ended, started)))


@needs_chromium
def test_devtools_navigates_clicks_extracts_and_pictures_within_the_policy(ctx, devtools, app, private):
    before = children()
    page = call(ctx, "browser_devtools_navigate", url=app.url)["text"]
    assert 'heading "Cold kiln"' in page
    call(ctx, "browser_devtools_click", uid=re.search(r'uid=(\S+) button "Fire"', page)[1])
    wait_for(lambda: 'heading "Firing' in call(ctx, "browser_devtools_navigate")["text"])
    assert "Lid is open" in call(ctx, "browser_devtools_navigate", console=True)["text"]
    assert png_size(call(ctx, "browser_devtools_screenshot", path="kiln.png")["path"]) == (1280, 800)
    whole = call(ctx, "browser_devtools_screenshot", url=app.url, full_page=True, path="tall.png")
    assert png_size(whole["path"])[1] > 7_000
    assert call(ctx, "browser_devtools_navigate", offset=3)["text"].startswith("Latest page snapshot")
    trace = call(ctx, "browser_devtools_performance", url=f"{app.url}/?traced")["text"]
    assert "LCP" in trace and "?traced" in trace and "call frame" not in trace and "example question" not in trace
    assert call(ctx, "browser_devtools_status")["page"] == f"{app.url}/?traced"
    with pytest.raises(NexusError, match="click failed"):
        call(ctx, "browser_devtools_click", uid="99_9")

    with pytest.raises(Forbidden, match=private.address):
        call(ctx, "browser_devtools_navigate", url=f"{app.url}/away")
    call(ctx, "browser_devtools_navigate", url=f"{app.url}/nosy")
    wait_for(lambda: "Tried all" in call(ctx, "browser_devtools_navigate")["text"])
    assert private.connections == 0
    started = family(known=before)
    call(ctx, "browse_close")
    wait_for(lambda: all(map(has_ended, started)))


@needs_chromium
def test_the_command_clicks_and_saves_a_picture(app, repo):
    said = nexus("browse", app.address, "--click", "text=Fire", "--select", "button", "-o", "../button.png").stdout
    assert "button.png" in said and png_size(repo.parent / "button.png")[0] < 100
    assert "/heat" in [each.path for each in app.requests]


@needs_chromium
def test_no_browser_outlives_a_killed_nexus(app, devtools):
    with subprocess.Popen([*NEXUS, "call", "--batch"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            for tool in ("browse", "browser_devtools_navigate"):
                process.stdin.write(json.dumps({"tool": tool, "args": {"url": app.url}}).encode() + b"\n")
                process.stdin.flush()
                assert b"Cold kiln" in process.stdout.readline()
            started = family(process.pid)
        finally:
            process.kill()
    wait_for(lambda: all(map(has_ended, started)))


def test_what_is_missing_is_named_with_its_install_command(ctx, site, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "playwright", None)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("NEXUS_BROWSER_PATH", "no-such-chrome")
    said = dispatch.answer(ctx, "browse_status", {}).text
    assert said.count("not ready") == 3 and "no-such-chrome" in said
    for tool, command in (
        ("browse", "extras add browser"),
        ("browser_devtools_navigate", f"npm install -g {packages.PACKAGES['devtools'][0]}"),
        ("browser_act_navigate", "uv tool install browser-act-cli"),
    ):
        assert re.search(command, said)
        with pytest.raises(Unavailable, match=command):
            call(ctx, tool, url=site.url)


def test_bad_addresses_and_paths_are_refused_before_a_browser_starts(ctx, site, private):
    for tool in ("browse", "browser_devtools_navigate", "browser_act_navigate", "browser_act_extract"):
        with pytest.raises(Forbidden):
            call(ctx, tool, url=private.url)
        with pytest.raises(Invalid):
            call(ctx, tool, url="file:///notes.txt")
    with pytest.raises(Forbidden, match="outside the workspace"):
        call(ctx, "browse_screenshot", url=site.url, path="../x.png")
    with Context(actor="claude:wren", toolsets=frozenset({"gateway"})) as agent, pytest.raises(Forbidden):
        call(agent, "browse_screenshot", url=site.url, path="x.png")
    assert call(ctx, "browse_close")["closed"] == 0


class Counted(sessions.Browser):
    closed = False

    def open(self, ctx):
        pass

    def close(self):
        self.closed = True


def test_callers_have_their_own_browsers_which_close_when_idle_crowded_or_under_new_rules(ctx, monkeypatch):
    def take(caller):
        with sessions.held(caller, Counted, may_start=True) as browser:
            return browser

    monkeypatch.setattr(sessions, "LIMIT", 1)
    wren, first = ctx.derive(actor="claude:wren"), take(ctx)
    with sessions.held(ctx, Counted, may_start=False) as same, pytest.raises(OverLimit):
        take(wren)
    second = take(wren)
    assert same is first and first.closed and not second.closed
    monkeypatch.setenv("NEXUS_ALLOWED_ADDRESSES", "docs.test")
    monkeypatch.setattr(sessions, "IDLE_SECONDS", 0.05)
    third = take(wren)
    assert second.closed
    wait_for(lambda: third.closed)


STAND_IN = """#!/bin/sh
printf '%s|' "$@" >> "$0.log"; echo >> "$0.log"
case "$3 $4" in
    screenshot*) printf '\\211PNG' > "$4" ;;
    "click 99") echo "No element 99" >&2; exit 1 ;;
    "click 98") echo "[BLOCKING] Skill version incompatible" ;;
    *) echo "did $*$GITHUB_TOKEN" ;;
esac
"""


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in is a shell script")
def test_browser_act_gets_its_documented_commands_and_its_session_is_closed(ctx, site, tmp_path, monkeypatch):
    program, url = tmp_path / "browser-act", f"{site.url}/"
    program.write_text(STAND_IN, encoding="utf-8")
    program.chmod(0o755)
    monkeypatch.setenv("NEXUS_BROWSER_ACT_PATH", str(program))
    monkeypatch.setenv("GITHUB_TOKEN", "not-for-it")
    assert call(ctx, "browser_act_status")["ready"]
    assert call(ctx, "browser_act_list")["text"] == "did browser list\n\ndid session list"
    with pytest.raises(Invalid, match="browser is needed"):
        call(ctx, "browser_act_navigate", url=url)
    own = call(ctx, "browser_act_navigate", url=url, browser="b1")["text"].split()[2]
    for tool, arguments, words in (
        ("navigate", {"url": url}, f"--session|{own}|navigate|{url}"),
        ("state", {"session": "mine"}, "--session|mine|state"),
        ("navigate", {"url": url, "browser": "b2", "session": "mine"}, f"--session|mine|browser|open|b2|{url}"),
        ("click", {"index": 3, "session": "mine"}, "--session|mine|click|3"),
        ("input", {"index": 3, "text": "a", "session": "mine"}, "--session|mine|input|3|a"),
        ("extract", {"session": "mine"}, "--session|mine|get|markdown"),
        ("click", {"index": 3}, f"--session|{own}|click|3"),
        ("input", {"index": 3, "text": "a; $(b)"}, f"--session|{own}|input|3|a; $(b)"),
        ("extract", {}, f"--session|{own}|get|markdown"),
        ("extract", {"url": url}, f"stealth-extract|{url}"),
    ):
        assert call(ctx, f"browser_act_{tool}", **arguments)["untrusted"]
        assert program.with_suffix(".log").read_text().endswith(f"\n{words}|\n")
    assert call(ctx, "browser_act_screenshot")["image"].startswith("data:image/png;base64,")
    whole = call(ctx, "browser_act_screenshot", full_page=True, path="act.png", session="mine")
    assert Path("act.png").samefile(whole["path"])
    assert re.search(r"--session\|mine\|screenshot\|.*\|--full\|$", program.with_suffix(".log").read_text())
    for tool in ("browser_act_state", "browser_act_extract"):
        assert call(ctx, tool, offset=4)["text"].startswith("--session")
    for index, said in ((99, "No element 99"), (98, "BLOCKING")):
        with pytest.raises(NexusError, match=said):
            call(ctx, "browser_act_click", index=index)
    with pytest.raises(Invalid, match="option"):
        call(ctx, "browser_act_input", index=3, text="--session=other")
    call(ctx, "browse_close")
    assert program.with_suffix(".log").read_text().endswith(f"session|close|{own}|\n")
