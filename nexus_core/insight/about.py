"""Facts about this installation."""

import platform
import sqlite3

from nexus_core.runtime import catalog
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.version import __version__
from nexus_core.work import projects


@operation("nexus_version", "read", toolset="spine")
def version(ctx: Context) -> Result:
    """Show the version of Nexus, where its store is, and which project and actor it takes you for."""
    return {
        "version": __version__,
        "store": ctx.db.path,
        "format": ctx.db.value("PRAGMA user_version"),
        "tools": len(catalog.entries()),
        "project": projects.name_of(ctx),
        "actor": ctx.actor,
        "python": platform.python_version(),
        "sqlite": sqlite3.sqlite_version,
    }
