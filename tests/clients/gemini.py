"""The real Gemini CLI, talking to a scripted stand-in for the Gemini API."""

import json
from collections import deque

from tests.clients import harness
from tests.clients.harness import MockModel, event_stream

_SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "general": {"enableAutoUpdate": False},
    "model": {"name": "gemini-2.5-pro"},
}


def say(text):
    return {"text": text}


def use(tool, **arguments):
    return {"functionCall": {"name": tool, "args": arguments}}


class Google(MockModel):
    def __init__(self):
        super().__init__()
        self.steps = deque()

    def answer(self, path, body):
        part = self.steps.popleft() if self.steps else say("Ready.")
        candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
        usage = {"promptTokenCount": 900, "candidatesTokenCount": 40, "totalTokenCount": 940}
        return event_stream([{"candidates": [candidate], "usageMetadata": usage}])


class Gemini:
    def __init__(self, model, home, repo):
        self.model = model
        self.program = harness.require("gemini")
        self.env = harness.environment(GEMINI_API_KEY="dummy", GOOGLE_GEMINI_BASE_URL=model.url)
        (home / ".gemini").mkdir()
        for name, content in (("settings.json", _SETTINGS), ("trustedFolders.json", {str(repo): "TRUST_FOLDER"})):
            (home / ".gemini" / name).write_text(json.dumps(content), encoding="utf-8")
