"""What an answer took: time, tokens and, where that can be known, GPU memory."""

from typing import Any

from nexus_core.adapters import machine
from nexus_core.adapters.loopback import is_local_url
from nexus_core.adapters.model_types import Endpoint
from nexus_core.agents import calls, models
from nexus_core.runtime.context import Context

ACCOUNT = "overseer"
"""Its name in `nexus spend`, and for the daily budget."""


def endpoint(ctx: Context, model: str | None) -> Endpoint:
    return models.resolve(ctx, model or ctx.settings.text("overseer_model"))


def gpu(ctx: Context, used: Endpoint) -> dict[str, Any]:
    """Read just after the answer, while the model is still loaded. Only Ollama says what one model takes."""
    if used.provider == "ollama":
        for model in models.listed(ctx, "ollama") or ():
            if model.name == used.model and isinstance(model.vram_bytes, int):
                return {"gpu_memory_mb": round(model.vram_bytes / 2**20), "gpu_memory_of": "model"}
    is_here = (used.is_local or used.provider == "openai") and is_local_url(used.url)
    cards = machine.gpus()[0] if is_here else []
    if known := [card["memory_used_mb"] for card in cards if card["memory_used_mb"] is not None]:
        return {"gpu_memory_mb": round(sum(known)), "gpu_memory_of": "machine"}
    return {"gpu_memory_mb": None, "gpu_memory_of": None}


def describe(figures: dict[str, Any]) -> str:
    """Imported advice has no figures, or any."""
    try:
        line, memory = calls.describe(figures), figures.get("gpu_memory_mb")
        if memory is None:
            return line
        return f"{line}, {memory / 1024:.1f} GiB of GPU memory" + " in use in all" * (
            figures["gpu_memory_of"] != "model"
        )
    except (KeyError, TypeError, ValueError):
        return ""
