"""Asking a server which chat models it has, and how much context each is really loaded with."""

from typing import Any, NamedTuple

from nexus_core.adapters.loopback import is_local_url

UNKNOWN_CONTEXT = 4_096
"""What local servers load a model with unless told otherwise. Ollama silently cuts a longer prompt."""

_PATIENCE = 3


class Listed(NamedTuple):
    name: str
    loaded: bool = False
    context: int = UNKNOWN_CONTEXT
    vram_bytes: int | None = None


def chat_models(provider: str, url: str, key: str = "") -> list[Listed] | None:
    """Loaded ones first. None if no such server answers at `url`, which is given without `/v1` for local servers."""
    import httpx2

    headers = {"Authorization": f"Bearer {key}"} if key else {}
    # Loading the certificates takes longer than the whole exchange with a local server.
    secure = url.startswith("https")
    with httpx2.Client(headers=headers, timeout=_PATIENCE, trust_env=not is_local_url(url), verify=secure) as client:

        def get(path: str, field: str) -> list[dict[str, Any]]:
            return list(client.get(url + path).raise_for_status().json()[field] or ())

        for read in _READERS[provider]:
            try:
                found = [model for model in read(get) if "embed" not in model.name.lower()]
            except httpx2.TransportError:
                return None
            except (httpx2.HTTPError, ValueError, LookupError, TypeError, AttributeError):
                continue
            return sorted(found, key=lambda model: not model.loaded)
    return None


def _lmstudio(get: Any) -> list[Listed]:
    return [
        Listed(model["key"], True, int(loaded[0]["config"]["context_length"]))
        if (loaded := model.get("loaded_instances"))
        else Listed(model["key"])
        for model in get("/api/v1/models", "models")
        if model.get("type") != "embedding"
    ]


def _ollama(get: Any) -> list[Listed]:
    running = {
        each["model"]: Listed(
            each["model"], True, int(each.get("context_length") or UNKNOWN_CONTEXT), each.get("size_vram")
        )
        for each in get("/api/ps", "models")
    }
    return [
        running.get(model["model"]) or Listed(model["model"])
        for model in get("/api/tags", "models")
        if "bert" not in (model.get("details") or {}).get("family", "")
    ]


def _plain(path: str) -> Any:
    return lambda get: [Listed(model["id"]) for model in get(path, "data")]


_READERS = {"lmstudio": (_lmstudio, _plain("/v1/models")), "ollama": (_ollama,), "openai": (_plain("/models"),)}
