"""`nexus hook`: one payload in, at most one JSON object out, and always exit 0.

Exit 2 would make the client discard the user's prompt, so every failure is logged and swallowed here.
"""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

TIMEOUT = 2.0
"""Seconds for locks and git together. What a locked store makes a hook miss is read from the transcript later."""
PAYLOAD_LIMIT = 64 * 2**20


def main() -> None:
    with _logged("hook"):
        if output := _respond(sys.stdin.buffer.read(PAYLOAD_LIMIT)):
            sys.stdout.write(output + "\n")
            sys.stdout.flush()


def _respond(raw: bytes) -> str:
    from nexus_core.adapters.clients import payloads
    from nexus_core.errors import Invalid
    from nexus_core.runtime.context import Context
    from nexus_core.work import capture

    try:
        payload = json.loads(raw.decode("utf-8-sig", errors="replace"))
    except ValueError:
        payload = None
    if not isinstance(payload, dict):
        raise Invalid("The payload is not a JSON object.", "`nexus hook` is for clients to run; see `nexus setup`.")
    report = payloads.read(payload, os.environ)
    if not report.observations:
        return ""
    starting = report.observations[0].what == "started"
    with Context(actor=f"{report.client}:{report.session}", cwd=report.cwd or None, timeout=TIMEOUT) as ctx:
        # The brief only reads, so it is still worth giving when the store cannot be written.
        with _logged(f"hook {report.event}"):
            if report.session and ctx.settings.flag("capture", True):
                session = capture.record(ctx, report)
                if starting:
                    capture.catch_up(ctx, session["project_id"])
        if not starting:
            return ""
        from nexus_core.insight.brief import brief

        text = brief(ctx)["text"]
    return json.dumps(payloads.answer(report, text))


@contextmanager
def _logged(where: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # noqa: BLE001
        from nexus_core.runtime import failures

        print(f"nexus: {failures.record(where, error)}", file=sys.stderr)
