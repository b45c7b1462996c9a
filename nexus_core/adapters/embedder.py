"""Turning texts into vectors: a small local model, or an API that speaks OpenAI's `/embeddings`."""

import math
import os
import sys
import threading
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import Any, Protocol

from nexus_core.errors import Invalid, NexusError
from nexus_core.masking import mask
from nexus_core.text import one_line

LOCAL_MODEL = "Xenova/all-MiniLM-L6-v2"
_WEIGHTS = "onnx/model_quantized.onnx"
_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", _WEIGHTS)
_loading = threading.Lock()


class Refused(NexusError):
    """The service works, and will not take these texts."""


class Embedder(Protocol):
    name: str
    """Vectors can be compared only if they were made under one name."""
    batch: int

    def fetch(self, check: Callable[[], None]) -> None:
        """Download whatever is needed, until `check` raises. Nothing else here downloads."""

    def embed(self, texts: Sequence[str], timeout: float) -> list[Sequence[float]]: ...


class Local:
    name = LOCAL_MODEL
    batch = 32

    def __init__(self, folder: str) -> None:
        self.folder = folder

    def fetch(self, check: Callable[[], None]) -> None:
        if all(os.path.exists(os.path.join(self.folder, name)) for name in _FILES):
            return
        from nexus_core.adapters import installation, programs

        # The library cannot be interrupted, but a process can.
        done = programs.run([*installation.module_command(__name__), self.folder], timeout=math.inf, check=check)
        if done.exit_code:
            why = done.stderr.strip().rpartition("\n")[2]
            raise NexusError(
                f"{LOCAL_MODEL} could not be downloaded: {one_line(mask(why))}",
                f"Check the connection and run `nexus index` again, or copy the model's files to {self.folder}.",
            )

    def embed(self, texts: Sequence[str], timeout: float) -> list[Sequence[float]]:
        # Texts of like length share a batch, because each is padded to the longest.
        order = sorted(range(len(texts)), key=lambda place: len(texts[place]))
        try:
            with _loading:
                model = _load(self.folder)
            found = dict(zip(order, model.embed([texts[at] for at in order], batch_size=4), strict=True))
        except Exception as error:
            raise NexusError(
                f"The model in {self.folder} cannot be run: {_reason(error)}",
                "Remove that folder and run `nexus index`.",
            ) from error
        return [found[place] for place in range(len(texts))]


@cache
def _load(folder: str) -> Any:
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    if all(model["model"] != LOCAL_MODEL for model in TextEmbedding.list_supported_models()):
        TextEmbedding.add_custom_model(LOCAL_MODEL, PoolingType.MEAN, True, ModelSource(hf=LOCAL_MODEL), 384, _WEIGHTS)
    # One thread leaves the machine to the user's own work, and idle ones would spin after each query.
    return TextEmbedding(LOCAL_MODEL, cache_dir=folder, threads=1, specific_model_path=folder, local_files_only=True)


class Api:
    batch = 64

    def __init__(self, url: str, model: str, key: str) -> None:
        if not url.lower().startswith(("http://", "https://")):
            raise Invalid("NEXUS_EMBED_URL must be an http or https address.", "Use one such as https://HOST/v1.")
        base, mark, query = url.partition("?")
        self._url = base.rstrip("/").removesuffix("/embeddings") + "/embeddings" + mark + query
        self._model, self._key = model, key
        self.name = f"api:{model}"

    def fetch(self, check: Callable[[], None]) -> None:
        pass

    @cached_property
    def _client(self) -> Any:
        import httpx2

        return httpx2.Client(headers={"Authorization": f"Bearer {self._key}"} if self._key else {})

    def embed(self, texts: Sequence[str], timeout: float) -> list[Sequence[float]]:
        import httpx2

        check = "Check NEXUS_EMBED_URL, NEXUS_EMBED_MODEL and NEXUS_EMBED_KEY."
        try:
            reply = self._client.post(self._url, json={"model": self._model, "input": list(texts)}, timeout=timeout)
        except (httpx2.HTTPError, httpx2.InvalidURL, ValueError) as error:
            raise NexusError(f"The embedding API did not answer: {self._hidden(repr(error))}", check) from error
        if not reply.is_success:
            failure = Refused if reply.status_code in (400, 413, 422) else NexusError
            later = reply.status_code == 429 or reply.is_server_error
            raise failure(
                f"The embedding API answered {reply.status_code}: {self._hidden(reply.text)}",
                "Run `nexus index` later; it goes on from where it stopped." if later else check,
            )
        try:
            items = sorted(reply.json()["data"], key=lambda item: item.get("index", 0))
            found: list[Sequence[float]] = [item["embedding"] for item in items]
            if len(found) == len(texts) and all(0 < len(v) == len(found[0]) and math.isfinite(sum(v)) for v in found):
                return found
        except (ValueError, LookupError, TypeError, AttributeError):
            pass
        raise NexusError("The embedding API's answer is not one vector for each text.", check)

    def _hidden(self, text: str) -> str:
        """Services quote the key that they reject."""
        return one_line(mask(text[:4_000].replace(self._key, "[key]") if self._key else text[:4_000]))


def _reason(error: Exception) -> str:
    return one_line(mask(str(error) or type(error).__name__))


def _download(folder: str) -> None:
    """fastembed's own download takes one that was interrupted for complete, and then never loads."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    try:
        from huggingface_hub import hf_hub_download

        for name in _FILES:
            hf_hub_download(LOCAL_MODEL, name, local_dir=folder)
    except Exception as error:  # noqa: BLE001
        sys.exit(f"\n{_reason(error)}")


if __name__ == "__main__":
    _download(sys.argv[1])
