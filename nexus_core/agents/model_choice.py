"""Showing which models can be used, and naming them."""

import re

from nexus_core.agents import models, rights
from nexus_core.errors import Invalid
from nexus_core.masking import mask
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.fields import NAME_LIMIT, Text, shown
from nexus_core.store.kinds import Record
from nexus_core.text import one_line


def _provider_line(item: Record) -> str:
    names = [
        model["name"] + (f" (loaded, {model['context']:,} tokens)" if model["loaded"] else "")
        for model in item["models"]
    ]
    return one_line(f"{item['provider']} {item['url']}: {', '.join(names) or item['state']}", 2_000)


def _text(result: Result) -> str:
    lines = [_provider_line(item) for item in result["items"]]
    lines.append(one_line("Aliases: " + ", ".join(f"{a} = {name}" for a, name in result["aliases"].items()), 2_000))
    lines.append(f"New agents use {one_line(result['default'])}.")
    if not any(item["usable"] for item in result["items"]):
        lines.append(f"No model can be used yet. {models.HOW_TO_GET_ONE.rpartition(' `nexus')[0]}")
    return "\n".join(lines)


@operation("nexus_list_models", "read", "network", toolset="agents", text=_text, atomic=False)
def list_models(ctx: Context) -> Result:
    """Show the language models that can be used: providers, what LM Studio and Ollama have loaded, and aliases."""
    items = []
    for provider in models.PROVIDERS:
        ctx.check()
        url, found = models.address(ctx, provider), None
        if provider in ("anthropic", "dashscope"):
            usable = bool(models.key(ctx, provider))
            state = "a key is set" if usable else f"set {models.KEYS[provider]}"
        else:
            usable = bool(found := models.listed(ctx, provider))
            state = "set NEXUS_LLM_URL" if not url else "no answer" if found is None else "no chat model"
            if provider == "openai" and url and not found and (named := ctx.settings.text("llm_model").strip()):
                usable, state = True, f"no list of models came back, so {named} is untried"
        listing = [model._asdict() | ({} if model.loaded else {"context": None}) for model in found or ()]
        state = "ready" if found else state
        items.append({"provider": provider, "url": mask(url), "usable": usable, "state": state, "models": listing})
    if lack := models.with_extra():
        ctx.warnings.append(lack)
    default = ctx.settings.text("llm_model").strip() or "sonnet"
    return {"items": items, "total": len(items), "aliases": models.aliases(ctx), "default": default}


@operation("nexus_set_model_alias", "write", toolset="admin", atomic=False)
def set_alias(ctx: Context, *, alias: str, model: str | None = None) -> Result:
    """Choose the model that an alias such as sonnet or opus stands for. Only the user can.

    Args:
        model: A name, or provider:name. Without it the alias is removed, or goes back to its default.
    """
    rights.require_person(ctx, "change an alias", "alias")
    alias, model = alias.strip().lower(), Text(NAME_LIMIT).clean("model", model or "") or None
    if not re.fullmatch(r"[\w.-]{1,60}", alias):
        raise Invalid(f"alias cannot be {shown(alias)}.", "Use one word, such as fast.")
    model = model and models.aliases(ctx).get(model.lower(), model)
    rights.save_settings(ctx, {"model_aliases": {alias: model}})
    now = models.aliases(ctx).get(alias)
    return {"alias": alias, "model": now, "receipt": f"{alias} means {one_line(now)}" if now else f"Removed {alias}"}
