"""Tree of thought: a beam search in which one request proposes next steps, and another scores them."""

from nexus_core.agents.teams import effort, members
from nexus_core.agents.teams.effort import Effort, Step
from nexus_core.agents.teams.members import Material, Member
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.text import count, one_line

_PROPOSE = "Propose up to {breadth} different next steps of reasoning. Each is one concrete step, worked out briefly."
_SCORE = (
    "Check each numbered candidate for the next step, in order. Score it from 0 (wrong, or a dead end) to 10 (sure to"
    " lead to a solution). Set solved only if it completes a correct solution."
)
_CONCLUDE = "Answer the problem by following the reasoning above. Correct it where it is wrong."


def _path(tree: list[Result], node: Result | None) -> list[Result]:
    return [*_path(tree, tree[node["parent"] - 1] if node["parent"] else None), node] if node else []


def _numbered(thoughts: list[str]) -> str:
    return "\n".join(f"{number}. {thought}" for number, thought in enumerate(thoughts, start=1))


def _so_far(known: Material, tree: list[Result], node: Result | None) -> Material:
    thoughts = [each["thought"] for each in _path(tree, node)]
    return [*known, ("The reasoning so far", _numbered(thoughts) or "None yet.")]


def _grow(
    work: Effort, thinker: Member, known: Material, tree: list[Result], beam: list[Result | None], breadth: int
) -> list[Result]:
    """Add the scored children of the beam to the tree, and return them. A branch whose request fails has none."""
    level, before = len(_path(tree, beam[0])) + 1, len(tree)
    form, message = effort.shape(thoughts=effort.some(str, 1, breadth)), _PROPOSE.format(breadth=breadth)
    steps = [Step(f"Propose {level}", thinker, message, _so_far(known, tree, node), form, False) for node in beam]
    proposed = zip(beam, work.take_all(f"Level {level}: proposing", steps), strict=True)
    branches = [(node, item["output"]["thoughts"]) for node, item in proposed if item["ok"]]
    verdict, steps = effort.shape(reason=(str, ""), score=effort.mark(), solved=(bool, False)), []
    for node, thoughts in branches:
        material = [*_so_far(known, tree, node), ("Candidates", _numbered(thoughts))]
        form = effort.shape(scores=effort.some(verdict, len(thoughts), len(thoughts)))
        steps.append(Step(f"Score {level}", thinker, _SCORE, material, form, False))
    for (node, thoughts), item in zip(branches, work.take_all(f"Level {level}: scoring", steps), strict=True):
        for thought, score in zip(thoughts, item["output"]["scores"] if item["ok"] else (), strict=False):
            tree.append({"id": len(tree) + 1, "parent": node and node["id"], "thought": thought} | score)
    return tree[before:]


def _text(result: Result) -> str:
    lines = [f"- ({node['score']:g}/10) {one_line(node['thought'], 600)}" for node in result["path"]]
    return effort.text(
        result, [f"The best path among {count(len(result['tree']), 'thought')}:", *lines] if lines else []
    )


@operation("reason_tot", "read", "network", toolset="agents", atomic=False, long=True, text=_text)
def tree_of_thought(
    ctx: Context,
    *,
    problem: str,
    breadth: int = 3,
    depth: int = 3,
    beam_width: int = 2,
    context: str = "",
    model: str | None = None,
    max_requests: int | None = None,
    max_total_tokens: int | None = None,
    max_cost: float | None = None,
) -> Result:
    """Tree of thought: have a model explore several lines of reasoning, score them, and answer from the best.

    Args:
        breadth: Next steps proposed for each line, up to 8.
        depth: Steps in a line, up to 8.
        beam_width: Lines kept at each depth, up to 5.
        max_cost: US dollars, for all steps together.
    """
    known = [*effort.background(context), ("The problem", effort.required("problem", problem))]
    breadth, depth = effort.within("breadth", breadth, 8), effort.within("depth", depth, 8)
    width, thinker = effort.within("beam_width", beam_width, 5), members.plain("reasoning", model)
    tree: list[Result] = []
    beam: list[Result | None] = [None]
    with effort.begin(ctx, max_requests, max_total_tokens, max_cost) as work:
        for _ in range(depth):
            children = _grow(work, thinker, known, tree, beam, breadth)
            children.sort(key=lambda node: (-node["score"], not node["solved"]))
            beam = [*children[:width]] or beam
            if not children or children[0]["solved"]:
                break
        conclusion = Step("Conclude", thinker, _CONCLUDE, _so_far(known, tree, beam[0]), tools=False)
        answer = work.take(conclusion).get("response", "") if tree else ""
        return work.result(answer, path=_path(tree, beam[0]), tree=tree)
