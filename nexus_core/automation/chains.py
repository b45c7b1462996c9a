"""Chains: workflows in which each step is handed the output of the one before."""

from typing import Any

from nexus_core.automation import following, placeholders, workflows
from nexus_core.automation.steps import LIMIT, naming, read_steps, spelt, uses
from nexus_core.errors import Invalid
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation


def _linked(written: list[dict[str, Any]]) -> list[dict[str, Any]]:
    if len(written) > LIMIT:
        raise Invalid(f"steps has {len(written):,} items; the limit is {LIMIT}.", "Pass fewer.")
    linked: list[dict[str, Any]] = []
    for number, each in enumerate(written, start=1):
        with naming(number):
            step: dict[str, Any] = {"id": number} | spelt(each)
            if "needs" in step:
                raise Invalid("in a chain, each step needs just the one before.", "Use workflow_create for a graph.")
        before = str(linked[-1]["id"]).strip() if linked else ""
        for field in ("prompt", "ask"):
            if isinstance(step.get(field), str) and step[field].strip() and not any(uses(step)):
                step[field] += "\n\n{{" + (before or f"{placeholders.INPUT}.text") + "}}"
        linked.append(step | {"needs": [before] if before else []})
    return linked


@operation("chain_create", "write", toolset="automation")
def create(ctx: Context, *, name: str, steps: list[dict[str, Any]], description: str = "") -> Result:
    """Save a chain of model agents that run one after another, each given the answer of the one before.

    Args:
        steps: Each has a prompt and optionally a persona, instructions (its role) or a model, or is any other step of
            workflow_create, such as an ask for you to do. The earlier answer follows the prompt, unless that places
            outputs itself with {{ID}}.
    """
    entry = {"name": name, "description": description, "inputs": {"text": ""}, "chain": True}
    return workflows.save(ctx, entry | {"steps": read_steps(_linked(steps))})


@operation("chain_execute", "exec", "network", toolset="automation", text=following.text, atomic=False, long=True)
def execute(ctx: Context, *, name: str, input: str = "", wait: float = 0) -> Result:
    """Start a run of a chain, with your rights.

    Args:
        input: What the first step is given.
        wait: Seconds to wait for it to end, or to reach a step that is yours.
    """
    return workflows.launch(ctx, workflows.work(ctx, name, {"text": input} if input else {}), wait)


@operation("chain_step_done", "exec", toolset="automation", text=following.text, atomic=False, long=True)
def step_done(ctx: Context, *, id: str, step: str = "", result: Any = "", error: str = "", wait: float = 0) -> Result:
    """Report the step that a chain was waiting for you to do. The next step is given your result.

    Args:
        id: The run.
        error: Why it could not be done. This fails the run.
    """
    return workflows.step_done.function(ctx, id=id, step=step, result=result, error=error, wait=wait)


@operation("chain_status", "read", toolset="automation", text=following.text, atomic=False, long=True)
def status(ctx: Context, *, id: str, wait: float = 0) -> Result:
    """Show a run of a chain: each step's state and answer.

    Args:
        wait: Seconds to wait for it to end, or to reach a step that is yours.
    """
    return workflows.status(ctx, id=id, wait=wait)


@operation("chain_list", "read", toolset="automation", text=workflows.listing, atomic=False)
def list_chains(ctx: Context, *, limit: int = 50, offset: int = 0) -> Result:
    """List the saved chains, and this project's latest runs of them."""
    return workflows.saved(ctx, limit, offset, chains=True)
