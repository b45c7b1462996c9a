"""Connecting Nexus to coding clients, and disconnecting it."""

from pathlib import Path

from nexus_core.errors import Invalid
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.setup import claude
from nexus_core.store.fields import shown

CLIENTS = {"claude": claude.settings_files}


def _setup_text(result: Result) -> str:
    client, files = result["client"], result["files"]
    if not files:
        return f"Nothing to change: {client} is {'not' if result['remove'] else 'already'} set up."
    if not result["applied"]:
        return "\n\n".join(file["diff"] for file in files)
    changed = " and ".join(file["path"] for file in files)
    if result["remove"]:
        return f"Removed Nexus from {changed}. Your records are still in the store."
    return (
        f"Updated {changed}. The next {client} session starts briefed.\nTo take it back: nexus setup {client} --remove"
    )


@operation("nexus_setup_client", "destructive", "files", toolset="admin", text=_setup_text, atomic=False)
def setup_client(ctx: Context, *, client: str, remove: bool = False, apply: bool = False) -> Result:
    """Register Nexus's MCP server and hooks in a client's settings, after a backup.

    Args:
        remove: Take them out again.
        apply: Make the change. Without this it is only shown.
    """
    client = client.strip().lower()
    if client not in CLIENTS:
        raise Invalid(f"client cannot be {shown(client)}.", f"Use one of: {', '.join(CLIENTS)}.")
    files = CLIENTS[client](ctx.home)
    for file in files:
        file.plan(remove=remove)
    changed = [file for file in files if file.after != file.before]
    if apply and changed:
        Path(ctx.home).mkdir(mode=0o700, parents=True, exist_ok=True)
        for file in changed:
            file.apply(remove=remove)
    described = [{"path": str(file.path), "backup": str(file.backup), "diff": file.diff()} for file in changed]
    return {"client": client, "remove": remove, "applied": apply, "files": described}
