"""The kinds of record. A kind declared here, with its table in a migration, gets history, undo and search.

Importing this package imports every module in it, so that `KINDS` is always whole.
"""

import importlib
import os

from nexus_core.store.kinds.base import KINDS, Kind, Record, parse_ref, refs
from nexus_core.store.kinds.work import (
    ACTIVITY,
    BLOCKER,
    DECISION,
    HANDOVER,
    LIFECYCLES,
    LINK,
    NOTE,
    PROJECT,
    RELATIONS,
    SESSION,
    STATUSES,
    TASK,
    THOUGHT,
    Lifecycle,
    Relation,
    Status,
)

__all__ = [
    "ACTIVITY",
    "BLOCKER",
    "DECISION",
    "HANDOVER",
    "KINDS",
    "LIFECYCLES",
    "LINK",
    "NOTE",
    "PROJECT",
    "RELATIONS",
    "SESSION",
    "STATUSES",
    "TASK",
    "THOUGHT",
    "Kind",
    "Lifecycle",
    "Record",
    "Relation",
    "Status",
    "parse_ref",
    "refs",
]

for _file in sorted(os.listdir(os.path.dirname(__file__))):
    if _file.endswith(".py") and not _file.startswith(("_", ".")):
        importlib.import_module(f"{__name__}.{_file.removesuffix('.py')}")
