"""Connecting Nexus to coding clients, and disconnecting it."""

from pathlib import Path

from nexus_core.errors import Invalid, NotFound
from nexus_core.runtime import policy
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.setup import profiles
from nexus_core.setup.entries import Guard
from nexus_core.setup.profiles import PROFILES
from nexus_core.setup.settings_file import SettingsFile

CLIENTS = tuple(PROFILES)


def _client_text(item: Result, *, remove: bool, applied: bool) -> str:
    client, files = item["client"], item["files"]
    if item["error"]:
        return f"Left {client} alone: {item['error']}"
    if not files:
        return f"Nothing to change: {client} is {'not' if remove else 'already'} set up."
    if not applied:
        return "\n\n".join(file["diff"] for file in files)
    changed = " and ".join(file["path"] for file in files)
    if remove:
        return f"Removed Nexus from {changed}. Your records are still in the store."
    undo = f"To take it back: nexus setup {client} --remove"
    return f"Set up {client} in {changed}.\n{PROFILES[client].next_step}\n{undo}"


def _setup_text(result: Result) -> str:
    options = {"remove": result["remove"], "applied": result["applied"]}
    return "\n\n".join(_client_text(item, **options) for item in result["items"])


@operation("nexus_setup_client", "destructive", "files", toolset="admin", text=_setup_text, atomic=False)
def setup_client(
    ctx: Context, *, client: str | None = None, remove: bool = False, guard: bool | None = None, apply: bool = False
) -> Result:
    """Register Nexus's MCP server and hooks in a client's settings, after a backup.

    Args:
        client: claude, codex, gemini, cursor, vscode or claude-desktop. Default: each that is installed.
        remove: Take them out again.
        guard: Have the guardrails check the client's own commands and edits, or stop that. Default: as it is.
        apply: Make the change. Without this it is only shown.
    """
    names = [profiles.named(client)] if client else [name for name in PROFILES if PROFILES[name].is_installed()]
    if not names:
        raise NotFound("No coding client was found.", f"Name one, as in `nexus setup claude`: {', '.join(PROFILES)}.")
    items: list[Result] = []
    for name in names:
        try:
            changed = _change(ctx, name, remove=remove, guard=guard, apply=apply)
        except Invalid as error:
            # One client's broken file is no reason to leave the others unconnected.
            if client:
                raise
            items.append({"client": name, "files": [], "error": str(error)})
            continue
        files = [{"path": str(file.path), "backup": str(file.backup), "diff": file.diff()} for file in changed]
        items.append({"client": name, "files": files, "error": ""})
    every_file = [file for item in items for file in item["files"]]
    return {"items": items, "total": len(items), "files": every_file, "remove": remove, "applied": apply}


def _change(ctx: Context, client: str, *, remove: bool, guard: bool | None, apply: bool) -> list[SettingsFile]:
    """All of a client's files are planned before any is written."""
    files = PROFILES[client].settings_files(ctx.home)
    guards = [entry for file in files for entry in file.entries if isinstance(entry, Guard)]
    for entry in guards:
        entry.wanted = guard
    if guard and not guards and not remove:
        ctx.warnings.append(f"{client} has no hooks, so the guardrails cannot check what it does.")
    for file in files:
        file.plan(remove=remove)
    changed = [file for file in files if file.after != file.before]
    if apply and changed and not remove:
        try:
            Path(ctx.home).mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise Invalid(f"{ctx.home} cannot hold a backup: {error.strerror}.", "Check NEXUS_HOME.") from error
    for file in changed if apply else ():
        file.apply(remove=remove)
    if apply:
        _note_guard(ctx, client, on=not remove and any(entry.is_on for entry in guards))
    return changed


def _note_guard(ctx: Context, client: str, *, on: bool) -> None:
    """The hook never sees a command that the client has Nexus run, so Nexus must know to check those itself."""
    mark = policy.guarded_clients(ctx) / client
    try:
        if on:
            mark.parent.mkdir(parents=True, exist_ok=True)
            mark.touch()
        elif mark.exists():
            mark.unlink()
    except OSError as error:
        raise Invalid(f"{mark} cannot be changed: {error.strerror}.", "Check NEXUS_HOME.") from error
