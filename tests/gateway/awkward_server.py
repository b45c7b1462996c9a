"""An MCP server on stdio, with the schemas and habits that real ones have been reported to have."""

import base64
import json
import os
import subprocess
import sys
import time

LONG = "fetch_the_quarterly_firing_report_for_every_kiln_in_the_northern_yard_"
NUMBER, TEXT = {"type": "integer"}, {"type": "string"}
SCHEMAS = {
    "echo": {"type": "object", "properties": {"count": NUMBER, "text": TEXT, "tags": {"type": "array"}}},
    "either": {"anyOf": [{"properties": {name: TEXT}, "required": [name]} for name in ("id", "title")]},
    LONG + "a": None,
    LONG + "b": {},
    "dotted.name/x": {"type": "object", "properties": {"size": "int"}, "required": "size"},
    "dangling": {"type": "object", "properties": {"a": {"$ref": "#/$defs/gone"}}},
    "scalar": TEXT,
} | {name: {"type": "object"} for name in ("pids", "die", "hang", "fail", "picture", "env", "grow", "flood", "cancels")}
SCHEMAS["edit_file"] = {"type": "object"}
cancelled, children = [], []


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def call(name, arguments):
    if name == "die":
        sys.exit("the kiln cracked")
    if name == "picture":
        return {"content": [{"type": "image", "mimeType": "image/png", "data": base64.b64encode(b"PNG").decode()}]}
    if name == "grow":
        SCHEMAS["grown"] = {}
        send(method="notifications/tools/list_changed")
    if name == "pids" and not children:
        children.append(subprocess.Popen(["sleep", "600"]).pid)
    known = {"pids": [os.getpid(), *children], "env": dict(os.environ), "cancels": cancelled}
    value = "x" * 33 * 2**20 if name == "flood" else known.get(name, [name, arguments])
    return {"content": [{"type": "text", "text": json.dumps(value, ensure_ascii=False)}], "isError": name == "fail"}


def serve():
    print("Awkward server 1.0 is ready", flush=True)
    for request in map(json.loads, sys.stdin):
        method, params = request["method"], request.get("params") or {}
        if method == "initialize":
            about = {"name": "awkward", "version": "1.0"}
            result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}
        elif method == "tools/list":
            tools = [
                {"name": name, "description": f"Does {name}", "inputSchema": each} for name, each in SCHEMAS.items()
            ]
            rest = {"tools": [*tools[3:], tools[0], {"description": "nameless"}, 7]}
            result = rest if params.get("cursor") else {"tools": tools[:3], "nextCursor": "more"}
        elif method == "tools/call" and params["name"] != "hang":
            result = call(params["name"], params.get("arguments"))
        else:
            cancelled.extend([params["requestId"]] if method == "notifications/cancelled" else [])
            continue
        send(id=request["id"], result=result)
    if "--stubborn" in sys.argv:
        time.sleep(600)


if __name__ == "__main__":
    serve()
