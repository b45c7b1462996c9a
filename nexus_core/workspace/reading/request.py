"""What a caller's task and files mean, for a reading plan and a ghost pass alike."""

import os
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from nexus_core.adapters import paths
from nexus_core.runtime import policy
from nexus_core.runtime.context import Context
from nexus_core.store.fields import Text, Texts
from nexus_core.store.kinds import PROJECT, TASK
from nexus_core.work import projects
from nexus_core.workspace.reading.index import Index

_LONGEST = 20_000


def wording(ctx: Context, name: str, text: str) -> tuple[str, Context]:
    """The text itself, or a task's title and description if it is a ref such as task:12; and where to look.

    The person is taken to the folder of a task's own project. An agent stays in its workspace.
    """
    Text(required=True).clean(name, text)
    if ref := re.fullmatch(r"(?i)task:(\d{1,15})", text.strip()):
        task = ctx.records.get(TASK, int(ref[1]), name)
        text = f"{task['title']}\n{task['description']}"
        if task["project_id"] != (projects.find(ctx) or {}).get("id"):
            root = ctx.records.get(PROJECT, task["project_id"])["root"]
            if ctx.is_person and os.path.isdir(root):
                ctx = ctx.derive(cwd=root)
            else:
                ctx.warnings.append(f"{task['ref']} is in the project {task['project']}, and these files are not.")
    return text[:_LONGEST], ctx


def chosen(index: Index, files: Sequence[str]) -> tuple[list[str], list[str]]:
    """The files that are named one by one, which need not exist, and those in the folders and patterns named."""
    named, found = [], []
    Texts().clean("files", list(files))
    for text in filter(None, map(str.strip, files)):
        file = _locate(index, text)
        path = paths.relative(file, index.root.as_posix())
        if os.path.isdir(file):
            prefix = "" if file == index.root.as_posix() else f"{path}/"
            inside = [each for each in index.files if each.startswith(prefix)]
        elif re.search(r"[*?[]", path) and not os.path.exists(file):
            # A star crosses folders, so `**/` adds nothing to it.
            inside = [each for each in index.files if fnmatchcase(each, re.sub(r"(\*\*/)+\*?", "*", path))]
        else:
            inside = []
        found += inside
        named += [path] * (not inside)
    return list(dict.fromkeys(named)), sorted(set(found).difference(named))


def _locate(index: Index, text: str) -> str:
    """Agents give paths from the root and people from where they stand, so whichever exists is taken."""
    ctx, root = index.ctx, index.root.as_posix()
    bases = [root, ctx.cwd] if ctx.cwd.startswith(f"{root}/") else [root]
    for spelling in (text, re.sub(r"(?<=\w)(?:::\w[\w.:]*|:\d+(?:[:-]\d+)?)$", "", text.replace("\\", "/"))):
        for base in bases[::-1] if ctx.is_person else bases:
            if os.path.lexists(file := paths.canonical(spelling, base)):
                return policy.path(ctx, file).as_posix()
    return policy.path(ctx, text).as_posix()
