from typing import Annotated

import typer

from nexus_core.knowledge import skill_drafts, skill_folders, skills
from nexus_core.runtime.context import Context
from nexus_core.text import printable
from nexus_tui.commands import options as opt
from nexus_tui.commands.output import print_json, run
from nexus_tui.commands.registry import group

app = group("skills", "Memory")
Name = Annotated[str, typer.Argument(help="The skill's name.")]
Description = Annotated[str | None, typer.Option("--description", "-d", help="What it does and when to use it.")]


def _pairs(values: list[str] | None) -> dict[str, str] | None:
    if bad := [value for value in values or () if "=" not in value]:
        raise typer.BadParameter(f"{bad[0]!r} is not NAME=VALUE.")
    return None if values is None else dict(value.split("=", 1) for value in values)


@app.callback(invoke_without_command=True)
def list_skills(
    ctx: typer.Context,
    tag: Annotated[str | None, typer.Option("--tag", "-t", help="Only those with this tag.")] = None,
    limit: opt.Limit = 100,
    offset: opt.Offset = 0,
    as_json: opt.Json = False,
) -> None:
    """List, find, write and exchange skills.

    Example: `nexus skills`, or `nexus skills import ~/.claude/skills`
    """
    if ctx.invoked_subcommand is None:
        run(skills.list_skills, as_json)(tag=tag, limit=limit, offset=offset)


@app.command()
def search(
    query: Annotated[list[str], typer.Argument(help="The job, in your own words.")],
    limit: opt.Limit = 10,
    offset: opt.Offset = 0,
    as_json: opt.Json = False,
) -> None:
    """Find the skills that suit a job.

    Example: `nexus skills search a test keeps failing`
    """
    run(skills.search_skills, as_json)(query=" ".join(query), limit=limit, offset=offset)


@app.command()
def show(name: Name, as_json: opt.Json = False) -> None:
    """Print a skill as SKILL.md.

    Example: `nexus skills show fix-a-bug`
    """
    with Context(foreground=True) as ctx:
        skill = skills.load_skill(ctx, name=name)
    if as_json:
        print_json(skill)
    else:
        print(printable(skill["markdown"]), end="")


@app.command()
def fill(
    name: Name,
    values: Annotated[list[str] | None, typer.Argument(metavar="[NAME=VALUE]...", help="Its parameters.")] = None,
    as_json: opt.Json = False,
) -> None:
    """Print a skill with its parameters filled in. Nothing is run.

    Example: `nexus skills fill upgrade-a-dependency package=httpx`
    """
    run(skills.execute_skill, as_json)(name=name, parameters=_pairs(values))


@app.command()
def save(
    name: Name,
    steps: Annotated[list[str] | None, typer.Argument(help="Each step. A {{word}} is a parameter.")] = None,
    description: Description = None,
    tags: opt.Tags = None,
    defaults: Annotated[list[str] | None, typer.Option("--default", help="NAME=VALUE; repeat it for more.")] = None,
    as_json: opt.Json = False,
) -> None:
    """Add a skill, or change the parts given.

    Example: `nexus skills save release "Tag {{version}}" "Push the tag" -d "Cut a release"`
    """
    run(skills.save_skill, as_json)(
        name=name, steps=steps or None, description=description, tags=opt.split(tags), defaults=_pairs(defaults)
    )


@app.command()
def crystalize(
    task: Annotated[str, typer.Argument(help="A finished task: 12 or task:12.")],
    name: Annotated[str, typer.Option("--name", help="Default: from the task's title.")] = "",
    description: Description = None,
    as_json: opt.Json = False,
) -> None:
    """Draft a skill from a finished task.

    Example: `nexus skills crystalize 12 --name rotate-certificates`
    """
    run(skill_drafts.crystalize, as_json)(task_id=opt.record_id("task", task), name=name, description=description or "")


@app.command("import")
def import_skills(
    path: Annotated[str, typer.Argument(help="A SKILL.md, or a folder that holds some.")],
    replace: Annotated[bool, typer.Option("--replace", help="Replace skills of the same name that differ.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would happen.")] = False,
    as_json: opt.Json = False,
) -> None:
    """Import SKILL.md files.

    Example: `nexus skills import ~/.claude/skills --dry-run`
    """
    run(skill_folders.import_skills, as_json)(path=path, replace=replace, dry_run=dry_run)


@app.command()
def export(
    folder: Annotated[str, typer.Argument(help="Each skill becomes FOLDER/NAME/SKILL.md.")],
    names: Annotated[list[str] | None, typer.Argument(help="Default: all.")] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite files that differ.")] = False,
    as_json: opt.Json = False,
) -> None:
    """Write skills as SKILL.md files.

    Example: `nexus skills export .claude/skills fix-a-bug`
    """
    run(skill_folders.export_skills, as_json)(path=folder, names=names, replace=replace)


@app.command()
def delete(name: Name, as_json: opt.Json = False) -> None:
    """Delete a skill; undo or restore brings it back.

    Example: `nexus skills delete release`
    """
    run(skills.delete_skill, as_json)(name=name)


@app.command()
def history(name: Name, limit: opt.Limit = 20, offset: opt.Offset = 0, as_json: opt.Json = False) -> None:
    """List the changes to a skill.

    Example: `nexus skills history release`
    """
    run(skills.skill_history, as_json)(name=name, limit=limit, offset=offset)


@app.command()
def restore(
    name: Name,
    revision: Annotated[str | None, typer.Argument(help="Go back to before this change. Default: the last.")] = None,
    as_json: opt.Json = False,
) -> None:
    """Bring back a skill that was replaced or deleted.

    Example: `nexus skills restore release revision:4`
    """
    number = None if revision is None else opt.record_id("revision", revision)
    run(skills.restore_skill, as_json)(name=name, revision=number)
