"""Use an installed or built Nexus from outside, as a user would: `python -m tests.smoke PATH_TO_NEXUS [STEP...]`.

It runs in a scratch home, against mocks, with no Python on PATH. Each step reaches a library, a data file or a way of
starting Nexus again that packaging could lose. The step `index` downloads a model, so it runs only when named.
Named steps need `main_job` before them, and `index` needs `knowledge` too.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.models import Models
from tests.search_services import Services
from tests.support import commit, git, make_repo
from tests.web.test_fetch import pdf_of

PATIENCE = 300
_KEPT = ("SYSTEMROOT", "COMSPEC", "PATHEXT", "TEMP", "TMP", "TMPDIR")


class User:
    """Someone with that `nexus`, in the repository `repo`. Without `env`, they have this process's environment."""

    def __init__(self, nexus, home, repo, env=None):
        self.program, self.home, self.repo = str(nexus), home, repo
        self.env = env or {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run(self, *command, stdin="", shell=False, code=0, env=None):
        line = command[0] if shell else list(map(str, command))
        options = {"cwd": self.repo, "env": self.env | (env or {}), "encoding": "utf-8", "timeout": PATIENCE}
        done = subprocess.run(line, input=stdin, shell=shell, capture_output=True, **options)
        assert done.returncode == code, f"{line} gave {done.returncode}:\n{done.stdout}{done.stderr}"
        return done.stdout + done.stderr * bool(code)

    def __call__(self, *arguments, **options):
        return self.run(self.program, *arguments, **options)

    def json(self, *arguments, **options):
        return json.JSONDecoder().raw_decode(self(*arguments, "--json", **options))[0]

    def has(self, extra):
        return any(item["installed"] for item in self.json("extras")["items"] if item["name"] == extra)

    def fire(self, event, session, **fields):
        """As Claude Code would run what set-up wrote."""
        hooks = json.loads((self.home / ".claude" / "settings.json").read_text(encoding="utf-8"))["hooks"]
        handler = hooks[event][0]["hooks"][0]
        payload = json.dumps({"hook_event_name": event, "session_id": session, "cwd": str(self.repo), **fields})
        return self.run(handler["command"], *handler.get("args", ()), stdin=payload, shell="args" not in handler)

    def over_mcp(self, *calls):
        """The result of each (tool, arguments), from the server that set-up registered."""
        entry = json.loads((self.home / ".claude.json").read_text(encoding="utf-8"))["mcpServers"]["nexus"]
        assert os.path.samefile(entry["command"], self.program)
        hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "smoke", "version": "1"}}
        messages = [{"id": 0, "method": "initialize", "params": hello}, {"method": "notifications/initialized"}]
        for id, (tool, arguments) in enumerate(calls, 1):
            messages.append({"id": id, "method": "tools/call", "params": {"name": tool, "arguments": arguments}})
        command, results = [entry["command"], *entry["args"], "--toolsets", "all"], []
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
        with subprocess.Popen(command, cwd=self.repo, env=self.env, **pipes) as server:
            for message in messages:
                print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)
                if "id" in message:
                    results.append(json.loads(server.stdout.readline())["result"])
        return results[1:]


def until(is_so, what):
    deadline = time.monotonic() + PATIENCE
    while not is_so():
        assert time.monotonic() < deadline, f"Gave up waiting for {what}"
        time.sleep(0.5)


def main_job(user):
    user("setup", "claude", "--yes")
    user.fire("UserPromptSubmit", "wren", prompt="Add a frost alarm")
    user.fire("PostToolUse", "wren", tool_name="Write", tool_input={"file_path": str(user.repo / "frost_alarm.py")})
    (result,) = user.over_mcp(("nexus_record_decision", {"decision": "Poll the sensor every minute"}))
    assert not result.get("isError"), result
    user.fire("SessionEnd", "wren")
    brief = user.fire("SessionStart", "otter", source="startup")
    for fact in ("Add a frost alarm", "frost_alarm.py", "Poll the sensor every minute"):
        assert fact in brief, brief


def cockpit(user):
    """Every screen in a real terminal, and a change that arrives while it is open."""
    if not (program := shutil.which("tmux")):
        return "skipped: there is no tmux"
    tmux = partial(user.run, program, "-S", user.home / "tmux")

    def sees(text):
        until(lambda: text in tmux("capture-pane", "-p"), f"{text!r} in the cockpit")

    def tabs():
        return tmux("capture-pane", "-p", "-e").partition("\n")[0]

    tmux("-u", "new-session", "-d", "-x", "140", "-y", "40", "env", user.program)
    try:
        sees("frost_alarm.py")
        user("task", "Prune the pears")
        sees("Prune the pears")
        for keys in (*"234567890", ":gateway\r"):
            before = tabs()
            tmux("send-keys", keys)
            until(lambda before=before: tabs() != before, f"the screen of {keys!r}")
            # A screen that cannot load says so in the error log, which `doctor` reads.
            time.sleep(2)
    finally:
        tmux("kill-server")
    return None


def knowledge(user):
    (user.repo / "kiln.py").write_text("def fire_kiln(heat):\n    return heat * 2\n", encoding="utf-8")
    commit(user.repo, "Add the kiln")
    user("record", "Double the heat", "-f", "kiln.py::fire_kiln")
    assert "Double the heat" in user("why", "kiln.py")
    user("remember", "Deploys go out on Tuesdays")
    assert "Tuesdays" in user("recall", "deploy")
    assert "kiln.py" in user("read", "fire the kiln")
    user("export", user.home / "all.json")
    user("import", "nexus", user.home / "all.json", "--dry-run")
    assert user.json("spend")["prices_as_of"] and "items" in user.json("fuel")
    event = (
        "BEGIN:VEVENT\nUID:1\nSUMMARY:Picking\nDTSTART:20200101T090000Z\nDURATION:PT1H\nRRULE:FREQ=DAILY\nEND:VEVENT"
    )
    (user.home / "work.ics").write_text(f"BEGIN:VCALENDAR\n{event}\nEND:VCALENDAR\n", encoding="utf-8")
    assert "Picking" in user("runway", user.home / "work.ics", "--json")
    assert "architect" in user("agent", "personas")
    assert "nexus_create_task" in user("call", "tool_search", "--args", '{"query": "create a task"}')


def scans(user):
    (user.repo / "leak.py").write_text(f'token = "ghp_{"a1B2c3D4e" * 4}"\n', encoding="utf-8")
    assert "leak.py" in user("scan", "secrets", code=1)
    (user.repo / "leak.py").unlink()


def worker(user):
    task = user.json("task", "Mark the harvest")["id"]
    attempt = ("--command", "git mv README.md ABOUT.md", "--check", "git ls-files --error-unmatch ABOUT.md")
    assert user.json("run", task, *attempt, "--workers", "1", "--wait")["winner"]
    user("schedules", "add", "--cron", "0 3 1 1 *", "--timezone", "Europe/Oslo", "--tool", "nexus_backup")


def detached_scan(user):
    for name in ("east", "west"):
        git(user.repo, "worktree", "add", "-b", name, str(user.home / name))
        (user.home / name / "fence.py").write_text(f"{name} = 1\n", encoding="utf-8")
    for stamp in (user.home / ".nexus" / "locks").glob("overlaps-*"):
        stamp.unlink()
    user.fire("Stop", "otter")
    until(lambda: "fence.py" in user("log"), "the scan that a hook starts")


def web(user):
    """A page this large is read in a process of its own, and so is a PDF."""
    story = "".join(f"<p>Row {number} of the orchard ripens late in the autumn.</p>" for number in range(1_200))
    (user.home / "page.html").write_text(f"<title>Rows</title><article>{story}</article>", encoding="utf-8")
    (user.home / "guide.pdf").write_bytes(pdf_of("Fire slowly"))

    class Quiet(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=user.home)) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        address = f"127.0.0.1:{site.server_port}"
        allowed = {"NEXUS_ALLOWED_ADDRESSES": address}
        page, guide = (user("fetch", f"http://{address}/{name}", env=allowed) for name in ("page.html", "guide.pdf"))
        site.shutdown()
    assert "Row 7 of the orchard" in page and "Fire slowly" in guide
    assert user.json("web", "search", "kilns")["items"]
    user("keys", "add", "tavily", "--label", "smoke", stdin=f"tvly-{'k' * 32}\n")
    assert "Tavily 0" in user("web", "search", "orchards")


def hub(user):
    token = user.json("access", "create", "laptop")["token"]
    with closing(ThreadingHTTPServer(("127.0.0.1", 0), None).socket) as free:
        port = free.getsockname()[1]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
    with subprocess.Popen([user.program, "serve", "--port", str(port)], cwd=user.repo, env=user.env, **pipes) as server:
        try:
            assert any(f":{port}" in line for line in server.stdout)
            joined = {"NEXUS_URL": f"http://127.0.0.1:{port}", "NEXUS_TOKEN": token}
            user("task", "Sent from afar", env=joined | {"NEXUS_HOME": str(user.home / "laptop")})
        finally:
            server.terminate()
    assert "Sent from afar" in user("tasks", "--all")


def models(user):
    if not user.has("models"):
        assert "--with models" in (said := user("overseer", "Well?", code=1)) or "extras add models" in said, said
        return "not installed, and says so"
    for model in ("mock", "sonnet"):
        assert "Ready." in user("overseer", "Well?", "--model", model)
    dot = bytes.fromhex("47494638396101000100800000000000ffffff2c00000000010001000002024401003b")
    (user.repo / "dot.gif").write_bytes(dot)
    assert "Ready." in user("call", "vision_analyze", "--args", '{"image": "dot.gif"}')
    return None


def index(user):
    reach = {name: value for name, value in os.environ.items() if name.upper().endswith(("_PROXY", "_CERT_FILE"))}
    assert user.json("index", env=reach)["embedded"]
    assert "Tuesdays" in user("recall", "which weekday do we ship releases")


def doctor(user):
    checks = {item["name"]: item for item in user.json("doctor")["items"]}
    for name in ("errors", "claude hook", "claude server"):
        assert checks[name]["status"] == "ok", checks[name]


STEPS = (main_job, cockpit, knowledge, scans, detached_scan, worker, web, hub, models, doctor)


@contextmanager
def scratch_user(nexus):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))).resolve()
        (home := folder / "home").mkdir()
        (programs := folder / "bin").mkdir()
        path = [str(programs)]
        if os.name == "nt":
            path += [os.path.dirname(shutil.which(name)) for name in ("git", "cmd")]
        else:
            for name in ("git", "sh", "env", "sleep"):
                (programs / name).symlink_to(shutil.which(name))
        env = dict.fromkeys(("HOME", "USERPROFILE", "APPDATA"), str(home)) | {"GIT_CONFIG_NOSYSTEM": "1"}
        for role in ("AUTHOR", "COMMITTER"):
            env |= {f"GIT_{role}_NAME": "smoke", f"GIT_{role}_EMAIL": "smoke@example.invalid"}
        os.environ.update(env)
        model_server = stack.enter_context(Models())
        env |= model_server.variables() | stack.enter_context(Services()).addresses()
        env |= dict.fromkeys(("NEXUS_OSV_URL", "NEXUS_GITHUB_URL"), model_server.url)
        env |= {name: os.environ[name] for name in _KEPT if name in os.environ}
        env |= {
            "PATH": os.pathsep.join(path),
            "LANG": "C.UTF-8",
            "PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring",
            "NEXUS_ALLOW_PUBLIC_ADDRESSES": "0",
            "NEXUS_SANDBOX_DOCKER": str(folder / "no-docker"),
        }
        user = User(nexus, home, make_repo(folder / "orchard"), env)
        stack.callback(user, "workers", "stop")
        yield user


def main(nexus, *names):
    steps = {step.__name__: step for step in (*STEPS, index)}
    with scratch_user(os.path.abspath(nexus)) as user:
        for step in [steps[name] for name in names] or STEPS:
            print(f"{step.__name__}: {step(user) or 'ok'}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else sys.exit(__doc__)
