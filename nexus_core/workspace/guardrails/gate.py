"""The guardrails as a hook or one of Nexus's own tools applies them. A broken rule file raises no error here."""

from collections.abc import Sequence

from nexus_core.adapters.clients.intentions import Intention
from nexus_core.errors import Invalid
from nexus_core.runtime.context import Context
from nexus_core.store.fields import Text
from nexus_core.text import clip
from nexus_core.workspace.guardrails import data_harms, verdict
from nexus_core.workspace.guardrails.harm import Harm
from nexus_core.workspace.guardrails.rule_files import Rules


def judge(ctx: Context, intention: Intention, cwd: str = "", statements: Sequence[str] = ()) -> tuple[bool, str]:
    """Whether it may go ahead, and what to tell the agent. A command that cannot be read to its end may not."""
    rules = Rules(ctx)
    found = verdict.Verdict(ctx, rules, cwd)
    try:
        found.command(Text().clean("The command", intention.command), windows=intention.powershell)
        for statement in filter(data_harms.is_sql, statements):
            found.harms += data_harms.sql(Text().clean("The statement", statement))
    except Invalid as error:
        found.harms.append(Harm(str(error)))
    found.files(intention.files)
    result = found.result()
    lines = verdict.lines(result)
    for fault in rules.faults:
        from nexus_core.runtime import failures

        lines.append(f"Tell the user that some rules were skipped. {failures.record('hook guard', fault)}")
    heading = "Nexus guardrails:" if result["passed"] else "Nexus guardrails refused this:"
    return result["passed"], clip("\n".join([heading, *lines]), 4_000) if lines else ""


def log_refusal(ctx: Context, reason: str) -> None:
    from nexus_core.work.log import log_activity

    log_activity(ctx, message=" ".join(reason.splitlines()[:2]), type="guard")
