"""`nexus doctor`: what is wrong with the store, the clients and their hooks, and how to put it right."""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from typing import Literal

from nexus_core import clock
from nexus_core.adapters import extras
from nexus_core.adapters.interrupt import interrupting
from nexus_core.errors import Cancelled, NexusError, TimedOut
from nexus_core.knowledge import embeddings
from nexus_core.runtime import progress
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.setup import gemini_trust, trials
from nexus_core.setup.entries import Hooks, Server
from nexus_core.setup.profiles import CODEX_TRUST, PROFILES
from nexus_core.setup.settings_file import Json, SettingsFile
from nexus_core.text import count, one_line

_RECENT = timedelta(days=7)


def _check(name: str, status: Literal["ok", "warning", "failed"], detail: str, fix: str = "") -> Result:
    return {"name": name, "status": status, "detail": detail, "fix": fix}


def _doctor_text(result: Result) -> str:
    lines = []
    for item in result["items"]:
        lines.append(f"{item['status']:<8}{item['name']}: {item['detail']}")
        if item["fix"]:
            lines.append(f"{'':<8}Fix: {item['fix']}")
    return "\n".join(lines)


@operation("nexus_doctor", "read", "files", "exec", toolset="admin", text=_doctor_text, atomic=False, long=True)
def doctor(ctx: Context) -> Result:
    """Check the store, the error log and each installed client, running its hook and server. Says how to fix faults."""
    progress.tell("Checking the store", 0, 0)
    items = [_store(ctx), _settings(ctx), _git(), _extras(ctx), _error_log(ctx), *_hub(ctx)]
    installed = [name for name, profile in PROFILES.items() if profile.is_installed()]
    tried: dict[str, str] = {}
    for done, client in enumerate(installed):
        ctx.check()
        progress.tell(f"Checking {client}", done, len(installed))
        try:
            items += _client(ctx, client, tried)
        except (Cancelled, TimedOut):
            raise
        except NexusError as error:
            items.append(_check(client, "failed", error.message, "Correct the file, then run `nexus doctor` again."))
    if not installed:
        items.append(_check("clients", "warning", "None was found.", "Install one, then run `nexus setup`."))
    return {"items": items, "total": len(items), "ok": all(item["status"] != "failed" for item in items)}


def _store(ctx: Context) -> Result:
    try:
        with interrupting(ctx.check, ctx.db.connection.interrupt):
            faults = [line for line in ctx.db.column("PRAGMA integrity_check(3)") if line != "ok"]
            faults += [f"a row of {row[0]} points at nothing" for row in ctx.db.rows("PRAGMA foreign_key_check")[:3]]
        with ctx.db.transaction():
            size = os.path.getsize(ctx.db.path)
    except (Cancelled, TimedOut):
        raise
    except NexusError as error:
        return _check("store", "failed", error.message, error.next_step)
    if faults:
        fix = "Run `nexus restore` to bring back a backup. The damaged store is kept."
        return _check("store", "failed", f"{ctx.db.path} is damaged: {one_line('; '.join(faults), 300)}", fix)
    return _check("store", "ok", f"{ctx.db.path} is sound and writable ({size / 2**20:.1f} MB).")


def _hub(ctx: Context) -> list[Result]:
    if not ctx.hub:
        return []
    from nexus_core.gateway.access import membership

    try:
        return [_check("hub", "ok", membership.status.text(membership.status.function(ctx)))]
    except (Cancelled, TimedOut):
        raise
    except NexusError as error:
        return [_check("hub", "failed", error.message, error.next_step)]


def _settings(ctx: Context) -> Result:
    try:
        capturing = ctx.settings.flag("capture", True)
        ctx.settings.number("lease_minutes", 60, 0.001, float("inf"))
    except NexusError as error:
        return _check("settings", "failed", error.message, error.next_step)
    if unknown := list(ctx.settings.unknown().items())[:10]:
        names = ", ".join(one_line(name, 60) + f" (did you mean {near}?)" * bool(near) for name, near in unknown)
        fix = f"Correct or remove that in {ctx.settings.path}."
        return _check("settings", "warning", f"Nexus has no such setting: {names}.", fix)
    if not capturing:
        fix = f"Remove `capture` from {ctx.settings.path}, and unset NEXUS_CAPTURE."
        return _check("settings", "warning", "Capture is off, so briefs cannot say where work stood.", fix)
    return _check("settings", "ok", "Readable.")


def _git() -> Result:
    if program := shutil.which("git"):
        return _check("git", "ok", program)
    return _check("git", "warning", "It is not on PATH, so commits and diffs are not seen.", "Install git.")


def _extras(ctx: Context) -> Result:
    present = extras.installed()
    missing = [name for name in extras.EXTRAS if name not in present]
    detail = f"Installed: {', '.join(present) or 'none'}." + f" Not installed: {', '.join(missing)}." * bool(missing)
    with suppress(NexusError):
        if "embeddings" in missing and embeddings.are_on(ctx):
            return _check("extras", "warning", f"{detail} Recall goes by keywords.", extras.how_to_add("embeddings"))
    return _check("extras", "ok", detail)


def _error_log(ctx: Context) -> Result:
    path = os.path.join(ctx.home, "errors.log")
    since = clock.stamp(ctx.clock() - _RECENT)
    try:
        with open(path, encoding="utf-8", errors="replace") as log:
            recent = [line for line in log if line[:4].isdecimal() and line >= since]
    except FileNotFoundError:
        recent = []
    except OSError as error:
        return _check("errors", "warning", f"{path} cannot be read: {error.strerror}.", "Check its permissions.")
    if not recent:
        return _check("errors", "ok", "None logged in the last 7 days.")
    detail = f"{count(len(recent), 'failure')} in the last 7 days. The latest: {one_line(recent[-1], 400)}"
    return _check("errors", "warning", detail, f"Read {path}, and delete it once they are dealt with.")


def _client(ctx: Context, client: str, tried: dict[str, str]) -> Iterator[Result]:
    files = PROFILES[client].settings_files(ctx.home)
    again = f"Run `nexus setup {client}`."
    for file in files:
        file.plan(remove=False)
    pairs = [(entry, file.settings) for file in files for entry in file.entries]
    hooks = [found for entry, settings in pairs if isinstance(entry, Hooks) for found in entry.found(settings)]
    servers = [found for entry, settings in pairs if isinstance(entry, Server) and (found := entry.found(settings))]
    if not hooks and not servers:
        plugins = files[0].settings.get("enabledPlugins")
        if isinstance(plugins, dict) and any(name.startswith("nexus@") and on for name, on in plugins.items()):
            yield _plugin(ctx, client)
        else:
            yield _check(client, "warning", "It is installed, but not connected to Nexus.", again)
        return
    if stale := [str(file.path) for file in files if file.after != file.before]:
        yield _check(client, "warning", f"Its set-up is incomplete or out of date in {' and '.join(stale)}.", again)
    else:
        yield _check(client, "ok", "Set up.")
    for part, entries, trial, success in (
        ("hook", hooks, trials.hook, "It ran, and gave a brief."),
        ("server", servers, trials.server, "It started, and answered."),
    ):
        for entry in entries[:1]:
            key = repr((entry["command"], entry.get("args")))
            if key not in tried:
                tried[key] = trial(entry, ctx.check)
            fault = tried[key]
            yield _check(f"{client} {part}", "failed" if fault else "ok", fault or success, again if fault else "")
    if hooks:
        yield from _switched_off(ctx, client, files)


def _plugin(ctx: Context, client: str) -> Result:
    if fault := trials.hook({"command": "nexus hook"}, ctx.check):
        return _check(client, "failed", f"The plugin's hook fails. {fault}", "Put `nexus` on PATH.")
    return _check(client, "ok", "Connected by the plugin, whose hook ran. `nexus setup claude` adds the status line.")


def _switched_off(ctx: Context, client: str, files: list[SettingsFile]) -> Iterator[Result]:
    """A hook that works is no use if the client will not run it."""
    settings: Json = files[0].settings
    name = f"{client} hook"
    match client, settings:
        case "claude", {"disableAllHooks": True}:
            yield _check(name, "failed", "Hooks are switched off.", f"Remove disableAllHooks from {files[0].path}.")
        case "gemini", {"hooksConfig": {"enabled": False}}:
            yield _check(name, "failed", "Hooks are switched off.", f"Remove hooksConfig.enabled from {files[0].path}.")
        case "gemini", _ if not gemini_trust.trusts(ctx.cwd, settings, ctx.home):
            fix = "To use it there, start `gemini` and trust the folder when it asks, or use /permissions."
            yield _check("gemini folder", "warning", f"It does not trust {ctx.cwd}, so it skips the hook there.", fix)
        case "codex", {"features": {"hooks": False}}:
            yield _check(name, "failed", "Hooks are switched off.", f"Remove features.hooks from {files[0].path}.")
        case "codex", {"hooks": {"state": dict(state)}} if any(key.startswith(f"{files[1].path}:") for key in state):
            pass
        case "codex", _:
            yield _check(name, "warning", "It is not trusted yet, so Codex skips it.", CODEX_TRUST)
