"""The demo's surroundings: fuel readings, clients' logs, a calendar and a second repository, all of them made up."""

import json
import os
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from nexus_core import clock
from nexus_core.insight import fuel_readings
from nexus_core.setup.demo_stage import Stage
from nexus_core.work.tasks import create_task, update_task

_LEADS_OUTSIDE = ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "NEXUS_PROJECTS_DIR", "NEXUS_CALENDAR")
_TANKS = [
    # The client, its window, hours until the reset, and what was left so many hours ago.
    ("claude", "session", 2.25, {2.7: 98, 2.4: 86, 2.1: 71, 1.7: 66, 1.2: 64, 0.7: 55, 0.5: 47, 0.2: 39, 0.05: 34}),
    ("claude", "week", 42, {122: 97, 118: 90, 76: 88, 72: 74, 22: 72, 19: 59, 5: 54, 2: 48, 0.05: 43}),
    ("codex", "session", 4.3, {0.65: 100, 0.4: 97, 0.2: 94, 0.1: 92}),
    ("codex", "week", 90, {70: 98, 50: 91, 46: 84, 0.65: 83, 0.1: 81}),
]
_SESSIONS = [
    # The agent, its model, how many hours ago it began, and its calls.
    ("claude:7be0", "claude-sonnet-4-6", 122, 46),
    ("claude:5c10", "claude-haiku-4-5", 98, 70),
    ("claude:19af", "claude-opus-4-6", 74, 58),
    ("codex:90be", "gpt-5.3-codex", 50, 64),
    ("claude:e52c", "claude-opus-4-6", 21, 72),
    ("claude:80d3", "claude-sonnet-4-6", 5.5, 34),
    ("claude:3f9a", "claude-opus-4-6", 2.6, 40),
    ("claude:b7e2", "claude-sonnet-4-6", 0.65, 18),
    ("codex:c41d", "gpt-5.3-codex", 0.35, 22),
]
_EVENTS = [("Call with the harbour office", 1.25), ("Release Tidewatch", 17.5), ("Review the SMS contract", 20.25)]


def isolate() -> None:
    """Forget the settings that would lead the demo to the user's own logs, repositories, calendar or search keys."""
    for name in list(os.environ):
        if name in _LEADS_OUTSIDE or name.startswith(("GIT_", "TAVILY_", "BRAVE_")):
            del os.environ[name]


def tell(stage: Stage, now: datetime) -> None:
    """The folder above the repository stands for the user's home, so the clients' logs go there."""
    folder = stage.repository.parent
    for client, window, reset, levels in _TANKS:
        for hours, left in levels.items():
            fuel_readings.add(
                stage.person,
                client=client,
                window=window,
                left_percent=left,
                resets_at=clock.stamp(now + timedelta(hours=reset)),
                read_at=clock.stamp(now - timedelta(hours=hours)),
                source="statusline" if client == "claude" else "log",
            )
    for agent, model, hours, calls in _SESSIONS:
        times = [clock.stamp(now - timedelta(hours=hours, seconds=-30 * call)) for call in range(calls)]
        _log(folder, str(stage.repository), agent, model, times)
    _calendar(Path(stage.person.home), now)
    _name_committer(stage)
    _website(stage.person.home, folder, now)


def _log(folder: Path, cwd: str, agent: str, model: str, times: list[str]) -> None:
    client, _, session = agent.partition(":")
    lines: list[dict[str, Any]] = []
    if client == "codex":
        lines.append({"type": "session_meta", "timestamp": times[0], "payload": {"id": session, "cwd": cwd}})
        lines.append({"type": "turn_context", "timestamp": times[0], "payload": {"model": model}})
    for call, at in enumerate(times):
        output, cached = 400 + 170 * (call % 7), 22_000 + 1_800 * call
        if client == "codex":
            usage = {"input_tokens": cached + 1_800, "cached_input_tokens": cached, "output_tokens": output}
            payload = {"type": "token_count", "info": {"last_token_usage": usage}}
            lines.append({"type": "event_msg", "timestamp": at, "payload": payload})
        else:
            usage = {"output_tokens": output, "cache_read_input_tokens": cached, "cache_creation_input_tokens": 1_800}
            message = {"id": f"msg_{session}_{call}", "model": model, "usage": usage}
            lines.append({"type": "assistant", "timestamp": at, "sessionId": session, "cwd": cwd, "message": message})
    where = ".codex/sessions" if client == "codex" else ".claude/projects/tidewatch"
    _write(folder / where / f"{session}.jsonl", map(json.dumps, lines))


def _calendar(home: Path, now: datetime) -> None:
    lines = ["BEGIN:VCALENDAR", "VERSION:2.0", "PRODID:-//Nexus//Demo//EN"]
    for number, (title, hours) in enumerate(_EVENTS):
        start = now.astimezone(UTC) + timedelta(hours=hours)
        start -= timedelta(minutes=start.minute % 15, seconds=start.second)
        times = [f"DTSTART:{start:%Y%m%dT%H%M%SZ}", "DURATION:PT30M"]
        lines += ["BEGIN:VEVENT", f"UID:demo-{number}", *times, f"SUMMARY:{title}", "END:VEVENT"]
    _write(home / "calendar.ics", [*lines, "END:VCALENDAR"])
    _write(home / "config.toml", ['calendar = "calendar.ics"'])


def _website(home: str, folder: Path, now: datetime) -> None:
    """It has a remote in the same folder, with one commit to fetch."""
    (repository := folder / "harbour-site").mkdir()
    stage = Stage(home, repository, now - timedelta(days=6))
    with stage.person:
        stage.git("init", "-q", "-b", "main")
        _name_committer(stage)
        for days, page in ((6, "moorings"), (4, "fees"), (3.9, "ferries"), (1, "tides")):
            stage.now = now - timedelta(days=days)
            stage.write(f"{page}.html", f"<h1>{page.capitalize()}</h1>\n")
            stage.commit(f"Add the page on {page}")
        stage.git("clone", "-q", "--bare", ".", "../remotes/harbour-site.git")
        stage.git("remote", "add", "origin", str(folder / "remotes" / "harbour-site.git"))
        stage.git("reset", "-q", "--hard", "HEAD~")
        stage.git("update-ref", "refs/remotes/origin/main", "HEAD")
        stage.git("branch", "-q", "--set-upstream-to=origin/main")
        task = create_task(stage.person, title="Publish the winter mooring fees", priority=1)
        update_task(stage.person, id=task["id"], status="in_progress")
        stage.write("fees.html", "<p>From November to March, moorings are half price.</p>\n")


def _name_committer(stage: Stage) -> None:
    """The demo's home has no git settings, and the user may commit from the Fleet screen."""
    stage.git("config", "user.name", "demo")
    stage.git("config", "user.email", "demo@example.invalid")


def _write(path: Path, lines: Iterable[str]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
