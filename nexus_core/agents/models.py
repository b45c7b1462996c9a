"""Which model a name means, and where it is. Local servers are asked only when a name needs them."""

import os
from difflib import get_close_matches
from urllib.parse import urlsplit

from nexus_core.adapters import extras, model_servers
from nexus_core.adapters.model_servers import Listed
from nexus_core.adapters.model_types import LOCAL_SERVERS, Endpoint, Provider
from nexus_core.errors import Invalid, Unavailable
from nexus_core.runtime.context import Context
from nexus_core.store.fields import shown

ALIASES = {"opus": "claude-opus-5-6", "sonnet": "claude-sonnet-5-6", "haiku": "claude-haiku-5-5"}
LOCAL: tuple[Provider, ...] = ("lmstudio", "ollama")
PROVIDERS: tuple[Provider, ...] = ("anthropic", "openai", *LOCAL, "dashscope")
HOW_TO_GET_ONE = (
    "Set ANTHROPIC_API_KEY; or set NEXUS_LLM_URL and NEXUS_LLM_MODEL for any OpenAI-compatible server; or load a model"
    " in LM Studio or Ollama and use the model `local`. `nexus agent models` shows what is found."
)

_HOSTED_CONTEXT = 131_072
"""A reply may take a quarter of it, which is the most that an agent can be set to."""
_ADDRESSES = {
    "anthropic": ("anthropic_url", "ANTHROPIC_BASE_URL", "https://api.anthropic.com"),
    "openai": ("llm_url", "", ""),
    "lmstudio": ("lmstudio_url", "", LOCAL_SERVERS["lmstudio"]),
    "ollama": ("ollama_url", "", LOCAL_SERVERS["ollama"]),
    "dashscope": ("dashscope_url", "DASHSCOPE_BASE_URL", "https://dashscope-intl.aliyuncs.com/compatible-mode/v1"),
}
KEYS = {
    "anthropic": "ANTHROPIC_API_KEY",
    "openai": "NEXUS_LLM_KEY",
    "lmstudio": "NEXUS_LMSTUDIO_KEY",
    "ollama": "NEXUS_OLLAMA_KEY",
    "dashscope": "DASHSCOPE_API_KEY",
}


def resolve(ctx: Context, name: str | None = None) -> Endpoint:
    """The model for an alias, `provider:model`, a bare name or `local`, or an `Unavailable` that says how to get one.

    Without a name: `llm_model`, else the first model at `llm_url`, else a local one, else `sonnet`, else DashScope's.
    """
    try:
        endpoint = _find(ctx, (name or "").strip() or ctx.settings.text("llm_model").strip())
    except Unavailable as error:
        raise Unavailable(with_extra(error.message), error.next_step) from None
    extras.need("models")
    return endpoint


def with_extra(lack: str = "") -> str:
    """What is missing and then, if that is missing too, the extra. The user should learn of both at once."""
    if extras.is_installed("models"):
        return lack
    return f"{lack} The extra `models` is not installed{' either' * bool(lack)}. {extras.how_to_add('models')}".strip()


def _find(ctx: Context, name: str) -> Endpoint:
    if not name:
        return _default(ctx)
    provider, model = _split(ctx, name)
    if provider in LOCAL or (provider is None and model.lower() == "local"):
        found = _local(ctx, (provider,) if provider else LOCAL, model if provider else "")
    elif provider := provider or _hosted(ctx, model):
        return _endpoint(ctx, provider, model)
    elif model.startswith("claude-"):
        raise Unavailable(f"The model {shown(name)} needs ANTHROPIC_API_KEY, which is not set.", HOW_TO_GET_ONE)
    else:
        found = _local(ctx, LOCAL, model)
    if found:
        return found
    if meant := misspelt(ctx, name):
        raise Unavailable(f"No server offers the model {shown(name)}.", f"Did you mean {meant}?")
    places = " or ".join(address(ctx, each) for each in LOCAL)
    raise Unavailable(f"No server offers the model {shown(name)}. Nexus looked at {places}.", HOW_TO_GET_ONE)


def lacks_key(ctx: Context, name: str) -> bool:
    """Whether a name is certain to fail, as far as that can be told without asking any server."""
    provider, model = _split(ctx, name)
    if provider in ("anthropic", "dashscope"):
        return not key(ctx, provider)
    return not provider and model.startswith("claude-") and not _hosted(ctx, model)


def misspelt(ctx: Context, name: str) -> str | None:
    """The alias that a name nearly is."""
    close = get_close_matches(name.lower()[:200], [*aliases(ctx), "local"], 1, cutoff=0.75)
    return next((alias for alias in close if alias != name.lower()), None)


def aliases(ctx: Context) -> dict[str, str]:
    own = ctx.settings.value("model_aliases", {})
    if isinstance(own, str) and all("=" in pair for pair in own.split(",")):
        own = dict(pair.split("=", 1) for pair in own.split(","))
    if not isinstance(own, dict) or not all(isinstance(model, str) for model in own.values()):
        raise Invalid("The setting model_aliases cannot be read.", 'Under [model_aliases], write sonnet = "a-model".')
    return ALIASES | {alias.strip().lower(): model.strip() for alias, model in own.items()}


def address(ctx: Context, provider: Provider) -> str:
    setting, variable, default = _ADDRESSES[provider]
    url = (ctx.settings.text(setting) or os.environ.get(variable) or default).strip().rstrip("/")
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not parts.username
    except ValueError:
        usable = False
    if url and not usable:
        advice = "Use an address such as http://localhost:8080/v1, with no password in it."
        raise Invalid(f"The setting {setting} cannot be {shown(url)}.", advice)
    url = url.removesuffix("/chat/completions")
    return url.removesuffix("/v1") if provider in ("anthropic", *LOCAL) else url


def key(ctx: Context, provider: Provider) -> str:
    found = os.environ.get(KEYS[provider], "")
    if not found and provider == "openai" and urlsplit(address(ctx, provider)).hostname == "api.openai.com":
        found = os.environ.get("OPENAI_API_KEY", "")
    if not (found.strip().isascii() and found.strip().isprintable()):
        raise Invalid(f"{KEYS[provider]} holds characters that no key has.", "Copy the key again.")
    return found.strip()


def listed(ctx: Context, provider: Provider) -> list[Listed] | None:
    """The chat models of LM Studio, Ollama or `llm_url`. None if the server does not answer."""
    url = address(ctx, provider)
    return model_servers.chat_models(provider, url, key(ctx, provider)) if url else None


def _split(ctx: Context, name: str) -> tuple[Provider | None, str]:
    """Ollama's names have colons too, so only a provider's name counts as a prefix."""
    name = aliases(ctx).get(name.lower(), name)
    prefix, _, rest = name.partition(":")
    provider = next((each for each in PROVIDERS if each == prefix.lower()), None)
    return provider, rest.strip() if provider else name


def _hosted(ctx: Context, model: str) -> Provider | None:
    """Who serves a bare name, unless it is a local server."""
    if address(ctx, "openai") and model == ctx.settings.text("llm_model").strip():
        return "openai"
    if model.startswith("claude-") and key(ctx, "anthropic"):
        return "anthropic"
    if address(ctx, "openai"):
        return "openai"
    # Local servers have Qwen models too, under names with a size or a publisher in them.
    return "dashscope" if model.startswith("qwen") and key(ctx, "dashscope") and not {":", "/"} & set(model) else None


def _default(ctx: Context) -> Endpoint:
    if address(ctx, "openai"):
        return _endpoint(ctx, "openai", "")
    if found := _local(ctx, LOCAL, ""):
        return found
    if key(ctx, "anthropic"):
        return _find(ctx, "sonnet")
    if key(ctx, "dashscope"):
        return _endpoint(ctx, "dashscope", "")
    raise Unavailable("This needs a model, and none was found.", HOW_TO_GET_ONE)


def _endpoint(ctx: Context, provider: Provider, model: str) -> Endpoint:
    url, secret = address(ctx, provider), key(ctx, provider)
    if not url or (not secret and provider != "openai"):
        missing = KEYS[provider] if url else "NEXUS_LLM_URL"
        raise Unavailable(f"A model at {provider} needs {missing}, which is not set.", HOW_TO_GET_ONE)
    if provider != "openai":
        model = model or {"anthropic": ALIASES["sonnet"], "dashscope": "qwen3-max"}[provider]
        return Endpoint(provider, model, url, _HOSTED_CONTEXT, secret)
    if not (model := model or next((each.name for each in listed(ctx, provider) or ()), "")):
        raise Unavailable(f"{url} lists no chat model.", "Check that the server is running, or set NEXUS_LLM_MODEL.")
    return Endpoint(provider, model, url, int(ctx.settings.number("llm_context", 128_000, 512, 10**8)), secret)


def _local(ctx: Context, providers: tuple[Provider, ...], name: str) -> Endpoint | None:
    """A model that is loaded already comes before one that would have to be."""
    found = None
    for provider in providers:
        for model in listed(ctx, provider) or ():
            if not name or model.name.lower() in (name.lower(), f"{name.lower()}:latest"):
                url = f"{address(ctx, provider)}/v1"
                endpoint = Endpoint(provider, model.name, url, model.context, key(ctx, provider))
                if model.loaded:
                    return endpoint
                found = found or endpoint
    return found
