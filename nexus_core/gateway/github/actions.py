"""GitHub Actions: runs, their logs, and starting or stopping them."""

import re
from typing import Any
from urllib.parse import quote

from nexus_core.errors import Invalid, NotFound
from nexus_core.gateway.github import api
from nexus_core.gateway.web import excerpts
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.fields import Choice, shown
from nexus_core.text import one_line

_FAILED = ("failure", "timed_out")
_STATUS = Choice(
    *("completed", "action_required", "cancelled", "failure", "neutral", "skipped", "stale", "success", "timed_out"),
    *("in_progress", "queued", "requested", "waiting", "pending", "startup_failure"),
)
_TIMES_AND_COLOURS = r"(?m)^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ?|\x1b\[[\d;]*m|\r(?=\n)"


def _state(item: Any) -> str:
    return item.get("conclusion") or item["status"]


def _run(item: Any) -> Result:
    return {
        "run_id": item["id"],
        "workflow": item.get("name") or "",
        "title": item.get("display_title") or "",
        "state": _state(item),
        "branch": item.get("head_branch") or "",
        "commit": item.get("head_sha") or "",
        "created_at": item.get("created_at") or "",
        "url": item["html_url"],
    }


def _job(item: Any) -> Result:
    failed = [step["name"] for step in item.get("steps") or () if step.get("conclusion") in _FAILED]
    return {"job_id": item["id"], "name": item["name"], "state": _state(item), "failed_steps": failed}


def _workflow(item: Any) -> Result:
    return {"workflow_id": item["id"], "name": item["name"], "state": item["state"], "path": item["path"]}


def _line(item: Result) -> str:
    if "job_id" in item:
        steps = f", at {', '.join(item['failed_steps'])}" * bool(item["failed_steps"])
        return one_line(f"job {item['job_id']} [{item['state']}] {item['name']}{steps}", 400)
    if "workflow_id" in item:
        return one_line(f"workflow {item['workflow_id']} [{item['state']}] {item['name']} ({item['path']})", 400)
    where = f"{item['branch']} {item['commit'][:7]}, {item['created_at']}"
    return one_line(f"run {item['run_id']} [{item['state']}] {item['workflow']}: {item['title']} ({where})", 400)


def _text(result: Result) -> str:
    origin = f"{result['repo']} on GitHub Actions"
    if "items" in result:
        return excerpts.listing_text(result, origin, _line, _line(result["run"]) if "run" in result else "")
    others = [f"Also failed: {_line(job)}" for job in result["other_failures"][:10]]
    return excerpts.part_text(result, origin, _line(result["job"]), *others)


def _workflow_path(repo: str, workflow: str) -> str:
    name = workflow.strip().rpartition("/")[2]
    if not re.fullmatch(r"\d+|.+\.ya?ml", name):
        raise Invalid(f"workflow cannot be {shown(workflow)}.", "Use its file, such as ci.yml. See cicd_workflows.")
    return f"/repos/{repo}/actions/workflows/{quote(name)}"


def _run_path(repo: str, run_id: int) -> str:
    return f"/repos/{repo}/actions/runs/{api.number('run_id', run_id)}"


@operation("cicd_runs", "read", "network", toolset="gateway", text=_text, atomic=False)
def runs(
    ctx: Context,
    *,
    repo: str = "",
    run_id: int | None = None,
    branch: str = "",
    status: str = "",
    workflow: str = "",
    limit: int = 20,
    offset: int = 0,
) -> Result:
    """List CI runs on GitHub Actions, newest first, or one run's jobs and failed steps.

    Args:
        repo: owner/name, or a link to the run. By default, this project's remote.
        status: Such as failure, success or in_progress.
        workflow: Its file, such as ci.yml, or its id.
    """
    run_id = api.linked_number(repo, "actions/runs") if run_id is None else run_id
    status = status and _STATUS.clean("status", status)
    with api.connected(ctx) as github:
        repo = github.repository(repo)
        if run_id is not None:
            path = _run_path(repo, run_id)
            run = _run(github.get(path))
            return {"repo": repo, "run": run} | github.listing(f"{path}/jobs", _job, _line, limit, offset)
        path = _workflow_path(repo, workflow) if workflow else f"/repos/{repo}/actions"
        return {"repo": repo} | github.listing(f"{path}/runs", _run, _line, limit, offset, branch=branch, status=status)


@operation("cicd_workflows", "read", "network", toolset="gateway", text=_text, atomic=False)
def workflows(ctx: Context, *, repo: str = "", limit: int = 100, offset: int = 0) -> Result:
    """List a repository's GitHub Actions workflows."""
    with api.connected(ctx) as github:
        repo = github.repository(repo)
        return {"repo": repo} | github.listing(f"/repos/{repo}/actions/workflows", _workflow, _line, limit, offset)


def _jobs_to_read(github: api.Api, repo: str, run_id: int | None, branch: str) -> list[Result]:
    if run_id is None:
        latest, _ = github.items(f"/repos/{repo}/actions/runs", 1, status="failure", branch=branch)
        if not latest:
            raise NotFound(f"{repo} has no failed run{' on that branch' * bool(branch)}.", "Give run_id.")
        run_id = int(latest[0]["id"])
    jobs = [_job(each) for each in github.items(f"{_run_path(repo, run_id)}/jobs", api.LIST_LIMIT)[0]]
    ran = [job for job in jobs if job["state"] in ("success", "cancelled")]
    if chosen := [job for job in jobs if job["state"] in _FAILED] or ran[:1]:
        return chosen
    raise NotFound(f"No job of run {run_id} has finished, so there is no log.", "cicd_runs shows its state.")


@operation("cicd_logs", "read", "network", toolset="gateway", text=_text, atomic=False)
def logs(
    ctx: Context,
    *,
    repo: str = "",
    run_id: int | None = None,
    job_id: int | None = None,
    branch: str = "",
    offset: int | None = None,
    max_chars: int = 10_000,
) -> Result:
    """Read why CI failed: the log of a GitHub Actions job. By default, the latest failed run's first failed job.

    Args:
        offset: The character to start from. Without it, the part that ends at the last error.
    """
    excerpts.check(offset or 0, max_chars)
    if run_id is None and job_id is None:
        run_id, job_id = api.linked_number(repo, "actions/runs"), api.linked_number(repo, r"actions/runs/\d+/job")
    with api.connected(ctx) as github:
        repo = github.repository(repo)
        if job_id is None:
            job, *others = _jobs_to_read(github, repo, run_id, branch)
        else:
            job, others = _job(github.get(f"/repos/{repo}/actions/jobs/{api.number('job_id', job_id)}")), []
        log = github.raw(f"/repos/{repo}/actions/jobs/{job['job_id']}/logs", api.JSON).text
    text = re.sub(_TIMES_AND_COLOURS, "", log)
    if offset is None:
        # The runner's own clean-up follows the error, and would push it out of a plain tail.
        error = text.rfind("##[error]")
        end = text.find("\n", error) + 1 or len(text) if error >= 0 else len(text)
        length = min(max_chars, excerpts.WHOLE if ctx.foreground else excerpts.ROOM // 3)
        offset = max(0, end - length)
        offset = text.find("\n", offset - 1, end - 1) + 1 or offset if offset else 0
        max_chars = max(1, end - offset)
    return {"repo": repo, "job": job, "other_failures": others} | excerpts.part(ctx, text, offset, max_chars)


@operation("cicd_rerun", "write", "network", toolset="gateway", atomic=False)
def rerun(ctx: Context, *, run_id: int, repo: str = "", failed_only: bool = False) -> Result:
    """Run a GitHub Actions run again: all of it, or only its failed jobs."""
    with api.connected(ctx) as github:
        repo = github.repository(repo)
        github.change("POST", f"{_run_path(repo, run_id)}/rerun{'-failed-jobs' * failed_only}", {})
    return {"repo": repo, "run_id": run_id, "receipt": f"Restarted {'the failed jobs of ' * failed_only}run {run_id}"}


@operation("cicd_cancel", "write", "network", toolset="gateway", atomic=False)
def cancel(ctx: Context, *, run_id: int, repo: str = "") -> Result:
    """Cancel a GitHub Actions run."""
    with api.connected(ctx) as github:
        repo = github.repository(repo)
        github.change("POST", f"{_run_path(repo, run_id)}/cancel", {})
    return {"repo": repo, "run_id": run_id, "receipt": f"Asked GitHub to cancel run {run_id}"}


@operation("cicd_dispatch", "write", "network", toolset="gateway", atomic=False)
def dispatch(
    ctx: Context, *, workflow: str, ref: str = "", inputs: dict[str, str] | None = None, repo: str = ""
) -> Result:
    """Start a GitHub Actions workflow that has a workflow_dispatch trigger.

    Args:
        workflow: Its file, such as deploy.yml, or its id.
        ref: A branch or tag. By default, the repository's main branch.
    """
    with api.connected(ctx) as github:
        repo = github.repository(repo)
        path = _workflow_path(repo, workflow)
        ref = ref or github.get(f"/repos/{repo}")["default_branch"]
        github.change("POST", f"{path}/dispatches", {"ref": ref, "inputs": inputs or {}})
    return {"repo": repo, "receipt": f"Started {workflow} on {ref}. cicd_runs shows the run in a few seconds."}
