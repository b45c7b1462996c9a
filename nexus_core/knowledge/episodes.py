"""The `memory_episodic_*` operations: memories of a situation, what was done about it, and how that turned out."""

from nexus_core.knowledge import keyed, memories
from nexus_core.knowledge.recall import recall
from nexus_core.runtime import render
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.fields import Text
from nexus_core.store.kinds import Record
from nexus_core.store.kinds.memory import MEMORY
from nexus_core.text import one_line
from nexus_core.work import filters, projects

# Whether it worked is a tag, so that recall can filter by it and the person can correct it like any other.
_VERDICTS = {True: "success", False: "failure"}


def _as_episode(memory: Record) -> Record:
    tags = {tag.casefold() for tag in memory["tags"]}
    success = next((worked for worked, tag in _VERDICTS.items() if tag in tags), None)
    lesson = memory["content"] if memory["content"] != memory["situation"] else ""
    return memory | {"success": success, "lesson": lesson}


def _episode_text(episode: Record) -> str:
    parts = [name for name in ("situation", "action", "outcome", "why") if episode.get(name)]
    shown = [name for name in parts if episode[name] != episode["content"]]
    return "\n".join([render.line(episode, 400), *(f"  {name}: {one_line(episode[name], 600)}" for name in shown)])


def _text(page: Result) -> str:
    return render.listing(page, _episode_text)


@operation("memory_episodic_store", "write", toolset="memory")
def store(
    ctx: Context,
    *,
    situation: str,
    action: str,
    outcome: str,
    success: bool | None = None,
    lesson: str = "",
    tags: list[str] | None = None,
    files: list[str] | None = None,
    project: str | None = None,
) -> Result:
    """Remember an experience: the situation, what you did, and how it turned out. Failures are worth keeping.

    Args:
        lesson: What to do next time.
        files: Paths that it is about.
    """
    parts = {"situation": situation, "action": action, "outcome": outcome}
    memory = memories.remember(
        ctx,
        projects.ensure(ctx, project),
        **{name: Text(required=True).clean(name, text) for name, text in parts.items()},
        content=lesson.strip(),
        tags=[*(tags or ()), *([] if success is None else [_VERDICTS[success]])],
        files=files,
    )
    if success is not None:
        # The same episode may have been stored before with the other verdict.
        kept = [tag for tag in memory["tags"] if tag.casefold() != _VERDICTS[not success]]
        memory = ctx.records.update(memory, tags=kept)
    return _as_episode(memory)


@operation("memory_episodic_recall", "read", toolset="memory", text=_text, atomic=False)
def recall_episodes(
    ctx: Context,
    *,
    query: str = "",
    success: bool | None = None,
    project: str | None = None,
    limit: int = 5,
    offset: int = 0,
) -> Result:
    """Find past experiences like the present one, best first. Without a query, the latest.

    Args:
        success: Only those that worked, or only those that did not.
    """
    tag = None if success is None else _VERDICTS[success]
    if query.strip():
        tags = [tag] if tag else None
        page = recall(ctx, query, project=project, type="episode", tags=tags, limit=limit, offset=offset)
    else:
        where, params = filters.matching(ctx, MEMORY, project, tag=tag, type="episode", status="active")
        page = ctx.records.page(MEMORY, where, params, order="r.created_at DESC, r.id DESC", limit=limit, offset=offset)
    return page | {"items": [_as_episode(memory) for memory in page["items"]]}


@operation("memory_episodic_stats", "read", toolset="memory")
def stats(ctx: Context, *, project: str | None = None) -> Result:
    """Count the episodes, and how many of them worked."""

    def matching(tag: str | None) -> tuple[str, Record]:
        return filters.matching(ctx, MEMORY, project, tag=tag, type="episode", status="active")

    worked, failed = (ctx.records.count(MEMORY, *matching(tag)) for tag in _VERDICTS.values())
    rate = round(worked / (worked + failed), 3) if worked + failed else None
    return keyed.summary(ctx, *matching(None)) | {"successes": worked, "failures": failed, "success_rate": rate}
