"""`nexus hook --guard`: the guardrails, applied to a command or an edit that a client is about to make."""

import json
from collections.abc import Callable
from contextlib import AbstractContextManager

from nexus_core.adapters.clients import intentions, payloads
from nexus_core.adapters.clients.observations import Json, Report
from nexus_core.runtime.context import Context
from nexus_core.workspace.guardrails import gate


def respond(ctx: Context, report: Report, payload: Json, logged: Callable[[str], AbstractContextManager[None]]) -> str:
    intention = intentions.read(report.event, payload)
    if not intention.command and not intention.files:
        return ""
    passed, text = gate.judge(ctx, intention)
    if passed:
        return json.dumps(payloads.answer(report, text)) if text and payloads.takes_context(report) else ""
    # A locked store must not let the command through.
    with logged("hook guard"):
        gate.log_refusal(ctx, text)
    return json.dumps(intentions.refusal(report, text))
