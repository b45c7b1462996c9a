"""Reflection: finding why an attempt fell short, and correcting it."""

from typing import Any

from nexus_core.agents.teams import effort, members
from nexus_core.agents.teams.effort import Step
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.fields import Number
from nexus_core.text import count, one_line

_CRITIQUE = (
    "Judge the attempt strictly against the task and any failures above. For each real fault give its root cause and a"
    " concrete correction; failures with one cause are one fault. Score it from 0 (none, or useless) to 10 (faultless)."
)
_REVISE = "Do the task, applying the corrections above. Give the whole new answer, and nothing else."
_DIAGNOSE = (
    "Give the most likely cause of this failure, and one concrete correction. Set retry only if the same action could"
    " succeed unchanged, as after a passing outage."
)


def _fault(**more: Any) -> Any:
    return effort.shape(cause=str, correction=str, **more)


def _listed(faults: list[Result]) -> list[str]:
    return [f"- {one_line(each['cause'], 600)} Correction: {one_line(each['correction'], 1_000)}" for each in faults]


def _reflect_text(result: Result) -> str:
    scores = [f"The model's own scores: {', '.join(f'{score:g}' for score in result['scores'])}."]
    return effort.text(result, _listed(result["corrections"])[:15] + scores * bool(result["scores"]))


@operation("reason_reflect", "read", "network", toolset="agents", atomic=False, long=True, text=_reflect_text)
def reflect(
    ctx: Context,
    *,
    task: str,
    attempt: str = "",
    failures: list[str] | None = None,
    threshold: float = 8,
    max_rounds: int = 2,
    context: str = "",
    model: str | None = None,
    max_requests: int | None = None,
    max_total_tokens: int | None = None,
    max_cost: float | None = None,
) -> Result:
    """Reflection: have a model find the causes of an attempt's failures and revise it, until it scores well.

    Args:
        attempt: What was tried. With neither this nor failures, the model drafts one.
        failures: Errors or complaints. With any, it revises at least once.
        threshold: The score out of 10 that is good enough.
        max_rounds: Of revision, up to 5.
        max_cost: US dollars, for all steps together.
    """
    task, given = effort.required("task", task), effort.background(context)
    Number(0, 10, whole=False).clean("threshold", threshold)
    effort.within("The number of failures", len(failures or ()) or 1, effort.WIDTH_LIMIT)
    seen = [("A failure of the first attempt", effort.required("failures", each)) for each in failures or ()]
    known, attempt = [*given, ("The task", task), *seen], attempt.strip() and effort.required("attempt", attempt)
    rounds, thinker = effort.within("max_rounds", max_rounds, 5), members.plain("reasoning", model)
    form = effort.shape(faults=effort.some(_fault(), 0, 20), score=effort.mark())
    scores, corrections, unfinished = list[float](), list[Result](), ""
    with effort.begin(ctx, max_requests, max_total_tokens, max_cost) as work:
        if not attempt and not seen:
            attempt = work.take(Step("Draft", thinker, task, given, tools=False)).get("response", "")
        best, best_score = "", -1.0
        for number in range(rounds + 1 if attempt or seen else 0):
            material = [*known, ("The attempt", attempt or "Not shown.")]
            verdict = work.take(Step(f"Critique {number + 1}", thinker, _CRITIQUE, material, form, False)).get("output")
            if not verdict:
                break
            scores.append(verdict["score"])
            corrections += verdict["faults"]
            # An attempt that is known to have failed is never the answer, however it scores.
            if number or not seen:
                if verdict["score"] >= best_score:
                    best, best_score = attempt, verdict["score"]
                if best_score >= threshold:
                    break
            if number == rounds:
                unfinished = f"After {count(rounds, 'revision')}, the best score was {best_score:g} of {threshold:g}."
                break
            material.append(("Corrections", "\n".join(_listed(corrections))))
            if not (revised := work.take(Step(f"Revise {number + 1}", thinker, _REVISE, material, tools=False)))["ok"]:
                break
            attempt = revised["response"]
        return work.result(best, unfinished=unfinished, corrections=corrections, scores=scores)


def _single_text(result: Result) -> str:
    retry = ["Trying again unchanged may work."] * result["retry"]
    return effort.text(result, [f"Likely cause: {one_line(result['cause'], 2_000)}", *retry])


@operation("reason_reflect_single", "read", "network", toolset="agents", atomic=False, long=True, text=_single_text)
def reflect_single(
    ctx: Context,
    *,
    error: str,
    action: str = "",
    context: str = "",
    model: str | None = None,
    max_requests: int | None = None,
    max_total_tokens: int | None = None,
    max_cost: float | None = None,
) -> Result:
    """Have a model give the likely cause of one failure, and a correction.

    Args:
        action: What was tried.
        max_cost: US dollars.
    """
    known = [*effort.background(context), *effort.background(action, "Action")]
    known.append(("Failure", effort.required("error", error)))
    step = Step("Diagnose", members.plain("reasoning", model), _DIAGNOSE, known, _fault(retry=(bool, False)), False)
    with effort.begin(ctx, max_requests, max_total_tokens, max_cost) as work:
        found = work.take(step).get("output", {})
        return work.result(found.get("correction", ""), **found)
