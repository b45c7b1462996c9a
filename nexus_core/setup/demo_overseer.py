"""The demo's advice and proposals. They and their figures are made up: no model is asked."""

from nexus_core.agents.overseer import advice, citations
from nexus_core.setup.demo_stage import Stage
from nexus_core.store.kinds import DECISION, Record
from nexus_core.store.kinds.overseer import ADVICE, PROPOSAL
from nexus_core.work import projects

_MODEL = "sample-model"
_PLAN = """1. task:4 Give test_gives_up a fake clock, then add jitter.
2. task:5 Surge alerts, since task:7 waits for them.
3. Register an SMS sender name with the provider.
4. task:8 Cache the tide tables, if fuel is left."""
_RISKS = """Two things could hurt the release.

**Readings may be lost.** decision:10 deletes raw readings after 90 days, while decision:9 keeps them for ten years.

**Nobody would hear of a surge.** task:7 waits for task:5, and the provider wants a sender name first.

Next: settle how long raw readings are kept."""
_WHICH = """decision:9. A deleted reading cannot be had again, and the surge models need a decade of them. \
The only reason for decision:10 is a 20 GB disk.

Next: measure a year of readings before deprecating decision:10."""
_PROPOSALS = [
    (12, "informs", 15, 0.74, "Five tries are enough only because the next poll is five minutes away."),
    (3, "led_to", 10, 0.62, "One database file on one small disk is why readings are pruned."),
    (8, "contradicts", 9, 0.81, "A nightly copy is said to take a second, which ten years of readings would not."),
]


def tell(stage: Stage) -> None:
    slow = _answer(stage, "Why are tide tables slow?", "The database is the likely cause: see decision:3.", 2_900)
    advice.judge(stage.person, id=slow["id"], verdict="wrong", note="They are computed anew for each request")
    plan = _answer(stage, "Plan the next stretch of work, in 120 minutes.", _PLAN, 5_100, mode="plan")
    advice.judge(stage.person, id=plan["id"], verdict="accepted")
    risks = _answer(stage, "What is risky about tomorrow's release?", _RISKS, 6_400)
    _answer(stage, "Which of the two should stand?", _WHICH, 3_800, thread=risks["uuid"])
    records = stage.person.records
    with records.change("nexus_propose_edges") as event:
        for start, rel, end, confidence, reason in _PROPOSALS:
            owner = {"id": records.get(DECISION, start)["project_id"]}
            made = records.insert(
                PROPOSAL, owner, from_id=start, to_id=end, rel=rel, confidence=confidence, reason=reason, model=_MODEL
            )
        event.describe(f"Proposed {len(_PROPOSALS)} links for review", made)


def _answer(stage: Stage, question: str, answer: str, latency_ms: int, **more: str) -> Record:
    ctx = stage.person
    figures = {"model": _MODEL, "latency_ms": latency_ms, "requests": 1, "tokens": 2_100 + len(answer), "cost_usd": 0}
    figures |= {"gpu_memory_mb": 6_350, "gpu_memory_of": "model"}
    stage.wait(2)
    with ctx.records.change("nexus_ask_overseer"):
        fields = {"question": question, "answer": answer, "cited": citations.named(answer), "figures": figures}
        return ctx.records.insert(ADVICE, projects.ensure(ctx), **fields, **more)
