"""How the states and figures of unattended work read. Each state has its own sign, so none depends on colour."""

from datetime import datetime

from nexus_core.store.kinds import Record
from nexus_tui.widgets.cells import MUTED

_SIGNS = {
    "pending": ("○", MUTED),
    "idle": ("○", MUTED),
    "saved": ("○", "$primary"),
    "queued": ("◌", "$secondary"),
    "scheduled": ("◷", "$secondary"),
    "running": ("●", "$primary"),
    "checking": ("●", "$primary"),
    "busy": ("●", "$primary"),
    "waiting": ("◆", "bold $warning"),
    "review": ("◆", "bold $warning"),
    "done": ("✓", "$success"),
    "passed": ("✓", "$success"),
    "merged": ("✓", "$success"),
    "unchecked": ("?", "$warning"),
    "failed": ("✗", "$error"),
    "skipped": ("–", MUTED),
}


def sign(status: str) -> tuple[str, str]:
    return _SIGNS.get(status, ("■", MUTED))


def state(status: str, words: str = "") -> tuple[str, str]:
    mark, style = sign(status)
    return f"{mark} {words or status}", style


def short(number: float) -> str:
    """`950`, `48k`, `1.2M`."""
    for size, unit in ((10**9, "G"), (10**6, "M"), (10**3, "k")):
        if number >= size * 0.9995:
            return f"{number / size:.{int(number < 10 * size)}f}".removesuffix(".0") + unit
    return f"{number:.0f}"


def use(figures: Record) -> str:
    """Clients' costs are their own estimates."""
    cost = f" ~${figures['cost_usd']:,.2f}" if figures["cost_usd"] else ""
    return f"{short(figures['tokens'])} tokens{cost}" if figures["tokens"] else ""


def took(job: Record) -> str:
    if not (job.get("started_at") and job.get("ended_at")):
        return ""
    seconds = int((datetime.fromisoformat(job["ended_at"]) - datetime.fromisoformat(job["started_at"])).total_seconds())
    if seconds < 60:
        return f"{seconds}s" if seconds > 0 else "<1s"
    return f"{seconds // 60}m {seconds % 60}s" if seconds < 3_600 else f"{seconds // 3_600}h {seconds // 60 % 60}m"
