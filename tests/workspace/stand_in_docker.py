"""Stands in for the `docker` program, after Docker's command reference. It isolates nothing.

Beside it, `state.json` says how the engine behaves, and `calls.jsonl` receives each command line.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

HERE = Path(sys.argv[0]).parent
state, words = json.loads((HERE / "state.json").read_text(encoding="utf-8")), sys.argv[1:]
with open(HERE / "calls.jsonl", "a", encoding="utf-8") as log:
    print(json.dumps(words), file=log)

if state.get("down"):
    sys.exit("Cannot connect to the Docker daemon at unix:///stand-in.sock. Is the docker daemon running?")
if words[0] == "version":
    print(words[2].replace("{{.Server.Os}}", state.get("os", "linux")).replace("{{.Server.Version}}", "28.0.1"))
elif words[:2] == ["image", "inspect"] and state.get("no_image"):
    sys.exit(f"Error response from daemon: No such image: {words[2]}")
elif words[0] == "pull" and state.get("offline"):
    sys.exit("Error response from daemon: no such host")
elif words[0] == "run":
    if state.get("broken"):
        print("docker: Error response from daemon: failed to create task for container.", file=sys.stderr)
        sys.exit(125)
    parser = argparse.ArgumentParser(allow_abbrev=False)
    for flag in ("rm", "interactive", "init", "read-only"):
        parser.add_argument(f"--{flag}", action="store_true")
    valued = (
        "pull network cap-drop cpus security-opt pids-limit log-driver workdir name memory memory-swap user volume env"
    )
    for option in valued.split():
        parser.add_argument(f"--{option}", action="append")
    parser.add_argument("image")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    run = parser.parse_args(words[1:])
    mounts = {inside: outside for outside, _, inside in (each.rpartition(":") for each in run.volume)}
    env = dict(each.split("=", 1) for each in run.env) | {"PATH": os.environ["PATH"]}
    command = [sys.executable if word == "python" else word for word in run.command]
    stdin = None if run.interactive else subprocess.DEVNULL
    code = subprocess.run(command, cwd=mounts[run.workdir[0]], env=env, stdin=stdin).returncode
    sys.exit(code if code >= 0 else 128 - code)
