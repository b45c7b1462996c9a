import sys
from typing import Annotated

import typer

from nexus_core.errors import NexusError
from nexus_core.knowledge import curation, embeddings
from nexus_core.knowledge import memory_stats as statistics
from nexus_core.knowledge.recall import recall_memory
from nexus_core.knowledge.why import confirm_decision
from nexus_core.runtime.context import Context
from nexus_core.store.kinds.memory import MemoryType
from nexus_core.text import printable
from nexus_tui.commands import options as opt
from nexus_tui.commands.output import run, show
from nexus_tui.commands.registry import command
from nexus_tui.commands.remember import Files, Priority

Id = Annotated[str, typer.Argument(metavar="ID", help="7 or memory:7.")]


@command("Everyday")
def recall(
    query: Annotated[list[str], typer.Argument(help="A question or some words. It may name a date.")],
    tags: opt.Tags = None,
    superseded: Annotated[bool, typer.Option("--superseded", help="Include superseded memories.")] = False,
    project: opt.Project = None,
    everywhere: opt.Everywhere = False,
    limit: opt.Limit = 5,
    offset: opt.Offset = 0,
    as_json: opt.Json = False,
) -> None:
    """Find memories, and see why each matched.

    Example: `nexus recall how do we deploy`, or `nexus recall what broke last week`
    """
    with Context(foreground=True) as ctx:
        page = recall_memory(
            ctx,
            query=" ".join(query),
            tags=opt.split(tags),
            superseded=superseded,
            project=opt.scope(project, everywhere),
            limit=limit,
            offset=offset,
        )
    if not as_json:
        for hit in page["items"]:
            hit["snippet"] = " · ".join(filter(None, [f"matched {hit['why']}", hit["snippet"]]))
        if notice := page.get("notice", "").replace("nexus_search (`nexus search`)", "`nexus search`"):
            print(printable(notice), file=sys.stderr)
        if "`nexus search`" in notice:
            return
    show(recall_memory, page, as_json, empty="Nothing matches." + " Add --all to try every project." * (not everywhere))


@command("Memory")
def memories(
    queue: Annotated[curation.Queue, typer.Argument(case_sensitive=False, help="Which to list.")] = "active",
    type: Annotated[MemoryType | None, typer.Option("--type", case_sensitive=False, help="Only this type.")] = None,
    tags: opt.Tags = None,
    project: opt.Project = None,
    everywhere: opt.Everywhere = False,
    limit: opt.Limit = 50,
    offset: opt.Offset = 0,
    as_json: opt.Json = False,
) -> None:
    """List memories, or those that need review.

    Example: `nexus memories`, or `nexus memories stale`
    """
    hint = ' Add one with: nexus remember "..."' if queue == "active" else ""
    run(curation.list_memories, as_json, empty=f"No {queue} memories here.{hint}")(
        queue=queue, type=type, tags=opt.split(tags), project=opt.scope(project, everywhere), limit=limit, offset=offset
    )


@command("Memory")
def memory_stats(project: opt.Project = None, everywhere: opt.Everywhere = False, as_json: opt.Json = False) -> None:
    """Count memories by tier, tag and queue.

    Example: `nexus memory-stats --all`
    """
    run(statistics.memory_stats, as_json)(project=opt.scope(project, everywhere))


@command("Memory")
def update_memory(
    id: Id,
    text: Annotated[list[str] | None, typer.Argument(help="New wording.")] = None,
    files: Files = None,
    tags: opt.Tags = None,
    priority: Priority = None,
    active: Annotated[bool, typer.Option("--active", help="Bring it back if it is superseded.")] = False,
    project: Annotated[str | None, typer.Option("--project", "-P", help="Move it to this project.")] = None,
    as_json: opt.Json = False,
) -> None:
    """Edit a memory.

    Example: `nexus update-memory 7 "The kiln runs on port 6100" -t ops`
    """
    run(curation.update_memory, as_json)(
        id=opt.record_id("memory", id),
        content=" ".join(text) if text else None,
        files=opt.split(files),
        tags=opt.split(tags),
        priority=priority,
        active=active,
        project=project,
    )


@command("Memory")
def pin(
    id: Id, off: Annotated[bool, typer.Option("--off", help="Unpin it.")] = False, as_json: opt.Json = False
) -> None:
    """Keep a memory in every brief.

    Example: `nexus pin 7`, or `nexus pin 7 --off`
    """
    run(curation.update_memory, as_json)(id=opt.record_id("memory", id), pinned=not off)


@command("Memory")
def supersede(
    id: Id,
    text: Annotated[list[str] | None, typer.Argument(help="What is true now.")] = None,
    by: Annotated[str | None, typer.Option("--by", help="Instead of text, a memory that says it already.")] = None,
    files: Files = None,
    as_json: opt.Json = False,
) -> None:
    """Replace a memory that is no longer true.

    Example: `nexus supersede 7 "Deploy with make release" -f Makefile`
    """
    run(curation.supersede_memory, as_json)(
        id=opt.record_id("memory", id),
        content=" ".join(text) if text else None,
        by=None if by is None else opt.record_id("memory", by),
        files=opt.split(files),
    )


@command("Memory")
def confirm(
    refs: Annotated[list[str], typer.Argument(help="Memories, as 7 or memory:7, or one decision, as decision:3.")],
    as_json: opt.Json = False,
) -> None:
    """Say that a memory or decision still holds, which takes it off the stale and unreviewed queues.

    Example: `nexus confirm 7 9`, or `nexus confirm decision:3`
    """
    if len(refs) == 1 and refs[0].lower().startswith("decision:"):
        run(confirm_decision, as_json)(id=opt.record_id("decision", refs[0]))
    else:
        run(curation.confirm_memory, as_json)(ids=opt.record_ids("memory", refs) or [])


@command("Memory")
def keep_both(
    id: Id,
    of: Annotated[str | None, typer.Option("--of", help="The other memory. Default: the one in the queue.")] = None,
    as_json: opt.Json = False,
) -> None:
    """Take a false duplicate off the queue.

    Example: `nexus keep-both 7`
    """
    run(curation.dismiss_duplicate, as_json)(
        id=opt.record_id("memory", id), of=None if of is None else opt.record_id("memory", of)
    )


@command("Memory")
def forget(
    what: Annotated[list[str] | None, typer.Argument(help="Ids, or words that the memories all have.")] = None,
    tags: opt.Tags = None,
    queue: Annotated[curation.Queue | None, typer.Option("--queue", case_sensitive=False, help="Those in it.")] = None,
    before: Annotated[str | None, typer.Option("--before", help="Those stored before this date.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would go.")] = False,
    project: opt.Project = None,
    yes: opt.Yes = False,
    as_json: opt.Json = False,
) -> None:
    """Forget memories; undo brings them back. With words or filters, it shows them and asks first.

    Example: `nexus forget 7 9`, `nexus forget old staging host`, or `nexus forget --queue duplicate`
    """
    words = opt.split(what) or []
    by_id = bool(words) and all(word.lower().removeprefix("memory:").lstrip("#").isdecimal() for word in words)
    with Context(foreground=True) as ctx:
        chosen = curation.forget_memory(
            ctx,
            ids=opt.record_ids("memory", words) if by_id else None,
            query=None if by_id else " ".join(words),
            tags=opt.split(tags),
            queue=queue,
            before=before,
            project=project,
            dry_run=dry_run,
        )
        if chosen["total"] and not chosen["forgotten"] and not dry_run:
            if not yes:
                print(curation.forget_memory.text(chosen), file=sys.stderr)
            opt.confirm("Forget them?", yes)
            # By id, so that exactly what was shown goes, whatever was stored meanwhile.
            chosen = curation.forget_memory(ctx, ids=chosen["ids"])
    show(curation.forget_memory, chosen, as_json)


@command("Memory")
def index(
    off: Annotated[bool, typer.Option("--off", help="Turn embeddings off and drop every vector.")] = False,
    as_json: opt.Json = False,
) -> None:
    """Let recall match by meaning. The first run downloads a 23 MB model, unless NEXUS_EMBED_URL names an API.

    Example: `nexus index`. Ctrl+C stops it, and the next run goes on from there.
    """
    if not off and sys.stderr.isatty():
        print("Getting the model…", file=sys.stderr)
    try:
        run(embeddings.index, as_json)(off=off)
    except KeyboardInterrupt:
        raise NexusError("Indexing was stopped.", "Run `nexus index` again to go on from there.") from None
