from pathlib import Path
from typing import Annotated

import typer

from nexus_core.automation import autopilot, schedules, workflow_file, workflows
from nexus_core.runtime import dispatch
from nexus_tui.commands import options as opt
from nexus_tui.commands.jobs import Allow, Id, Name, Place, Wait, allowances, command_line, pairs, report
from nexus_tui.commands.output import run
from nexus_tui.commands.registry import command, group

app = group("workflows", "Runs")
timetable = group("schedules", "Runs")


@app.callback(invoke_without_command=True)
def list_workflows(
    ctx: typer.Context, limit: opt.Limit = 50, offset: opt.Offset = 0, as_json: opt.Json = False
) -> None:
    """List, save and run workflows and chains. `nexus jobs` shows and stops their runs.

    Example: `nexus workflows save release.yaml`, then `nexus workflows run release version=1.2 --wait`
    """
    if ctx.invoked_subcommand is None:
        run(workflows.list_workflows, as_json)(limit=limit, offset=offset)


@app.command()
def save(
    file: Annotated[Path, typer.Argument(help="YAML or JSON with steps; - is standard input.")],
    name: Annotated[str, typer.Option("--name", help="Default: the name in the file, else the file's.")] = "",
    as_json: opt.Json = False,
) -> None:
    """Check a workflow and save it in the library.

    Example: `nexus workflows save release.yaml`
    """
    written = workflow_file.read(opt.read_text(file), str(file))
    written["name"] = name or written.get("name") or file.stem
    run(workflows.create, as_json)(**written)


@app.command()
def show(name: Annotated[str, typer.Argument(help="A saved workflow or chain.")], as_json: opt.Json = False) -> None:
    """Print a workflow as YAML, which `save` takes again.

    Example: `nexus workflows show release`
    """
    run(workflows.list_workflows, as_json)(name=name)


@app.command("run")
def run_workflow(
    name: Annotated[str, typer.Argument(help="A saved workflow or chain.")],
    inputs: Annotated[list[str] | None, typer.Argument(metavar="[NAME=VALUE]...", help="A chain's is text.")] = None,
    wait: Wait = False,
    as_json: opt.Json = False,
) -> None:
    """Start a run.

    Example: `nexus workflows run release version=1.2 --wait`
    """
    report(lambda ctx: workflows.execute(ctx, name=name, inputs=pairs(inputs)), wait, as_json)


@app.command()
def done(
    id: Id,
    step: Annotated[str, typer.Argument(help="Needed if several are waiting.")] = "",
    result: Annotated[str, typer.Option("--result", help="Its output, for later steps.")] = "",
    error: Annotated[str, typer.Option(help="Why it could not be done. This fails the step.")] = "",
    wait: Wait = False,
    as_json: opt.Json = False,
) -> None:
    """Report a step that a run was waiting for you to do.

    Example: `nexus workflows done k3f9 approve --result "Looks right"`
    """
    report(lambda ctx: workflows.step_done(ctx, id=id, step=step, result=result, error=error), wait, as_json)


@app.command()
def resume(id: Id, wait: Wait = False, as_json: opt.Json = False) -> None:
    """Continue a failed or cancelled run from its finished steps.

    Example: `nexus workflows resume k3f9`
    """
    report(lambda ctx: workflows.resume_run(ctx, id=id), wait, as_json)


@app.command()
def delete(name: Annotated[str, typer.Argument(help="A saved workflow or chain.")], as_json: opt.Json = False) -> None:
    """Delete a workflow; undo brings it back.

    Example: `nexus workflows delete release`
    """
    run(workflows.delete, as_json)(name=name)


@command("Runs", "autopilot")
def fly(
    goal: Annotated[list[str] | None, typer.Argument(help="What is to be true at the end.")] = None,
    resume: Annotated[str, typer.Option(metavar="ID", help="Continue this mission from its last checkpoint.")] = "",
    allow: Allow = None,
    review: Annotated[bool, typer.Option("--review", help="Wait for your approval of the plan.")] = False,
    model: Annotated[str, typer.Option("--model", "-m", help="Default: the one in the settings.")] = "",
    max_steps: Annotated[int, typer.Option(help="The longest plan.")] = autopilot.STEPS,
    wait: Wait = False,
    as_json: opt.Json = False,
) -> None:
    """Have a model plan a goal and work through the plan, in this folder. `nexus jobs` shows and stops it.

    Example: `nexus autopilot --allow write --review document every public function`
    """
    if bool(goal) == bool(resume):
        raise typer.BadParameter("Give either a goal or --resume.")
    if resume:
        report(lambda ctx: autopilot.resume(ctx, id=resume), wait, as_json)
    else:
        text = " ".join(goal or ())
        report(
            lambda ctx: autopilot.start(
                ctx, goal=text, allow=allowances(allow), review=review, model=model, max_steps=max_steps
            ),
            wait,
            as_json,
        )


@timetable.callback(invoke_without_command=True)
def list_schedules(
    ctx: typer.Context, limit: opt.Limit = 50, offset: opt.Offset = 0, as_json: opt.Json = False
) -> None:
    """List, add and delete work that runs later.

    Example: `nexus schedules add --cron "0 3 * * *" --name nightly -- pytest`
    """
    if ctx.invoked_subcommand is None:
        run(schedules.list_schedules, as_json)(limit=limit, offset=offset)


@timetable.command()
def add(
    words: Annotated[list[str] | None, typer.Argument(metavar="[COMMAND]...", help="A command to run.")] = None,
    cron: Annotated[str, typer.Option(help='Such as "0 9 * * mon-fri", in local time.')] = "",
    at: Annotated[str | None, typer.Option(help="Once, at this ISO time.")] = None,
    delay: Annotated[float | None, typer.Option(help="Once, after so many seconds.")] = None,
    workflow: Annotated[str, typer.Option(help="A saved workflow, in place of a command.")] = "",
    tool: Annotated[str, typer.Option(help="An operation, in place of a command.")] = "",
    prompt: Annotated[str, typer.Option(help="A task for a model agent, in place of a command.")] = "",
    args: Annotated[str, typer.Option(help="The tool's arguments or the workflow's inputs, as JSON.")] = "{}",
    name: Name = "",
    timezone: Annotated[str, typer.Option(help="Of --cron or --at, such as UTC.")] = "",
    where: Place = None,
    as_json: opt.Json = False,
) -> None:
    """Run a command, workflow, tool or agent later: once, or again and again.

    Example: `nexus schedules add --cron @daily --tool nexus_backup`
    """
    if not isinstance(arguments := dispatch.parse(args, "--args"), dict):
        raise typer.BadParameter("--args must be a JSON object.")
    run(schedules.schedule, as_json)(
        cron=cron,
        at=at,
        delay=delay,
        command=command_line(words) if words else "",
        tool=tool,
        workflow=workflow,
        prompt=prompt,
        arguments=arguments,
        name=name,
        timezone=timezone,
        where=where,
    )


@timetable.command("delete")
def delete_schedule(name: Annotated[str, typer.Argument(help="Its name or id.")], as_json: opt.Json = False) -> None:
    """Delete a schedule.

    Example: `nexus schedules delete nightly`
    """
    run(schedules.remove, as_json)(name=name)
