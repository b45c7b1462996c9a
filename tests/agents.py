"""A pretend agent: it sends hook payloads to the hook's code in this process, and keeps a transcript."""

import json
import os
from pathlib import Path

from nexus_core.work import sessions
from nexus_tui.hooks import hook

FIXTURES = Path(__file__).parent / "fixtures" / "capture"


def send(payload):
    """The hook's answer, parsed."""
    return json.loads(hook.respond(json.dumps(payload).encode()) or "{}")


class Agent:
    """Speaks as Claude Code, or as Codex if `client` says so."""

    def __init__(self, ctx, name, client="claude"):
        self.ctx = ctx.derive(actor=f"{client}:{name}")
        self.transcript = Path.home() / f"{'rollout-' * (client == 'codex')}{name}.jsonl"
        self._common = {"session_id": name, "cwd": os.getcwd(), "transcript_path": str(self.transcript)}

    @property
    def session(self):
        return sessions.of_agent(self.ctx, self.ctx.actor)

    def send(self, event, **fields):
        """The context that the hook adds."""
        answer = send(self._common | {"hook_event_name": event} | fields)
        return answer.get("hookSpecificOutput", {}).get("additionalContext", "")

    def start(self, source="startup"):
        return self.send("SessionStart", source=source)

    def ask(self, prompt):
        return self.send("UserPromptSubmit", prompt=prompt)

    def edit(self, name, content="THRESHOLD = 2\n"):
        Path(name).write_text(content, encoding="utf-8")
        return self.send("PostToolUse", tool_name="Write", tool_input={"file_path": os.path.abspath(name)})

    def run(self, command, error=None):
        event = "PostToolUse" if error is None else "PostToolUseFailure"
        return self.send(event, tool_name="Bash", tool_input={"command": command}, error=error)

    def log(self, type, content, **fields):
        with self.transcript.open("a", encoding="utf-8") as file:
            file.write(json.dumps({"type": type, "message": {"content": content}} | fields) + "\n")

    def hit_the_limit(self):
        """As under `claude -p`, where often no hook reports it."""
        self.log("assistant", "API Error: 429", isApiErrorMessage=True, error="rate_limit")
