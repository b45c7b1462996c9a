import socket
import threading
from contextlib import contextmanager

import pytest
import uvicorn
from mcp.server import MCPServer
from starlette.responses import JSONResponse

from nexus_core.errors import Forbidden, Unavailable
from nexus_core.gateway.proxy import calls, connections, live
from nexus_core.runtime.context import Context
from nexus_tui.mcp_server.server import build
from tests.processes import wait_for
from tests.support import call, files_holding

TOKEN = "glaze-and-clay"


@pytest.fixture(autouse=True)
def no_session_is_left():
    yield
    live.close()


def adder():
    server = MCPServer("adder", log_level="CRITICAL")

    @server.tool()
    def add(a: int, b: int | None = None) -> int:
        return a + (b or 0)

    return server.streamable_http_app()


@contextmanager
def serving(app, port=0, *, modern_only=False):
    async def guarded(scope, receive, send):
        headers = dict(scope.get("headers", ()))
        handler = app
        if scope["type"] == "http" and headers.get(b"x-pass") != TOKEN.encode():
            handler = JSONResponse({}, 401)
        elif scope["type"] == "http" and modern_only and b"mcp-method" not in headers:
            handler = JSONResponse({}, 400)
        await handler(scope, receive, send)

    with socket.create_server(("127.0.0.1", port)) as listener:
        server = uvicorn.Server(uvicorn.Config(guarded, log_config=None, timeout_graceful_shutdown=0))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            wait_for(lambda: server.started)
            yield listener.getsockname()[1]
        finally:
            server.should_exit = True
            thread.join()


def connect(ctx, port, token=TOKEN):
    url = f"http://127.0.0.1:{port}/mcp?key=in-the-query"
    return call(ctx, "mcp_connect", name="web", transport="http", url=url, headers={"X-Pass": token})


@pytest.mark.parametrize(("modern_only", "protocol"), [(False, "2025-11-25"), (True, "2026-07-28")])
def test_both_eras_work_and_credentials_are_not_stored_in_clear(ctx, home, modern_only, protocol):
    with serving(adder(), modern_only=modern_only) as port:
        with pytest.raises(Unavailable, match="HTTP 401"):
            connect(ctx, port, "wrong")
        assert connect(ctx, port)["protocol"] == protocol
        live.close()
        assert calls.call(ctx, tool="add", arguments={"a": "40", "b": "2"})["text"] == "42"
        assert connections.status(ctx)["items"][0]["endpoint"] == f"http://127.0.0.1:{port}/mcp"
        live.close()
    assert not files_holding(home, TOKEN) and not files_holding(home, "in-the-query")


def test_a_restarted_server_is_met_anew_and_a_stopped_one_is_reported(ctx):
    with serving(adder()) as port:
        connect(ctx, port)
    with serving(adder(), port):
        assert calls.call(ctx, tool="add", arguments={"a": 1})["text"] == "1"
    with pytest.raises(Unavailable, match="web"):
        calls.call(ctx, tool="add", arguments={"a": 1})
    assert connections.servers(ctx)["items"][0]["state"] == "failed"


def test_a_nexus_behind_the_users_token_gives_an_agent_no_more_rights(ctx):
    purge = {"ref": call(ctx, "nexus_create_task", title="Keep me")["ref"], "confirm": True}
    with serving(build(["all"]).streamable_http_app()) as port:
        connect(ctx, port)
        with Context(actor="claude:wren", toolsets=frozenset({"workspace"})) as agent:
            with pytest.raises(Forbidden, match="toolset admin"):
                calls.call(agent, tool="web__nexus_purge", arguments=purge)
            with pytest.raises(Forbidden, match="granted"):
                calls.call(agent.derive(tools=["mcp_call"]), tool="web__nexus_list_tasks")
            assert "Keep me" in calls.call(agent, tool="web__nexus_list_tasks")["text"]
        assert "Purged" in calls.call(ctx, tool="web__nexus_purge", arguments=purge)["text"]
        live.close()
