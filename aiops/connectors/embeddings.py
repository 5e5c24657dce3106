"""Turns text into vectors: with a small local model, or at an OpenAI-compatible endpoint."""

import os
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING

import httpx2
import platformdirs
from django.utils.translation import gettext as _
from pydantic import BaseModel, Field, FiniteFloat, HttpUrl, ValidationError

from aiops.connectors import http_pool
from aiops.connectors.deadlines import aside, deadline
from aiops.connectors.errors import ConnectorError
from aiops.connectors.http import tls_context
from aiops.connectors.kinds import ConnectionKind
from aiops.connectors.models import Connection, all_connections
from aiops.connectors.openai_api import cause_of, client_options
from aiops.core.errors import describe
from aiops.core.redaction import redact
from aiops.core.types import Schema

if TYPE_CHECKING:
    from fastembed import TextEmbedding

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
# The most that Bailian takes in one call.
REMOTE_BATCH = 10
REMOTE_SECONDS = 15
LOAD_SECONDS = 60
MAX_TEXT = 4000
# A worker's threads all want the model at its start, and fastembed refuses a second registration.
_loading = threading.Lock()
# By the model's name, with the time after which nobody waits for it.
_loads: dict[str, tuple[Future["TextEmbedding"], float]] = {}


class Config(Schema):
    model: str = DEFAULT_MODEL
    base_url: HttpUrl | None = Field(None, description="Without it, the model runs locally.")
    multilingual: bool | None = Field(
        None, description="Whether it understands more than English. By default, told by its name."
    )


class Secrets(Schema):
    api_key: str = ""


class _Vector(BaseModel):
    index: int = 0
    embedding: list[FiniteFloat] = Field(min_length=1)


class _Answer(BaseModel):
    data: list[_Vector]


@dataclass(frozen=True)
class Embedder:
    config: Config
    secrets: Secrets

    @property
    def identity(self) -> str:
        """Vectors can be compared only if this is the same."""
        languages = "any language" if self.multilingual else "English"
        return f"{self.config.model} at {self.config.base_url or 'local'}, for {languages}"

    @property
    def multilingual(self) -> bool:
        if self.config.multilingual is not None:
            return self.config.multilingual
        marks = ("multilingual", "-zh", "-m3", "qwen", "text-embedding-")
        return any(mark in self.config.model.lower() for mark in marks)

    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        texts = [redact(text)[:MAX_TEXT] for text in texts]
        if self.config.base_url is None:
            model = _loaded(self.config.model)
            return [vector.tolist() for vector in model.embed(texts, batch_size=8)]
        batches = (texts[at : at + REMOTE_BATCH] for at in range(0, len(texts), REMOTE_BATCH))
        return list(chain(*(self._request(self.config.base_url, batch) for batch in batches)))

    def _request(self, url: HttpUrl, texts: list[str]) -> list[list[float]]:
        import openai

        key = self.secrets.api_key
        try:
            client = openai.OpenAI(**client_options(url, key), http_client=_http_client())
            with deadline(REMOTE_SECONDS):
                reply = client.embeddings.with_raw_response.create(
                    model=self.config.model, input=texts, encoding_format="float"
                )
            answer = _Answer.model_validate_json(reply.http_response.content)
        except openai.APIStatusError as error:
            raise ConnectorError(
                _("The embedding endpoint answered %(status_code)s.")
                % {"status_code": error.status_code}
            ) from None
        # The last two: a key or proxy that cannot be used, and a SOCKS proxy without its package.
        except (openai.OpenAIError, ValueError, ImportError) as error:
            cause = describe(error) if isinstance(error, ValidationError) else cause_of(error, key)
            raise ConnectorError(
                _("The embedding endpoint failed: %(error)s") % {"error": cause}
            ) from None
        if len(answer.data) != len(texts):
            raise ConnectorError(
                _("%(count)s texts gave %(embeddings)s embeddings.")
                % {"count": len(texts), "embeddings": len(answer.data)}
            )
        return [item.embedding for item in sorted(answer.data, key=lambda item: item.index)]


def _http_client() -> httpx2.Client:
    return http_pool.new_client(verify=tls_context(""), keep_alive=False)


def embedder() -> Embedder | None:
    """From the connection of kind `embeddings`, else the environment, else the default."""
    if connection := next((it for it in all_connections() if it.kind == "embeddings"), None):
        return _of(connection)
    return environment_embedder()


def environment_embedder() -> Embedder | None:
    model = os.environ.get("AIOPS_EMBEDDING_MODEL") or DEFAULT_MODEL
    if model == "none":
        return None
    base_url = os.environ.get("AIOPS_EMBEDDING_BASE_URL") or None
    try:
        config = Config.model_validate({"model": model, "base_url": base_url})
    except ValidationError as error:
        raise ConnectorError(
            _("The %(prefix)s* variables are wrong: %(error)s.")
            % {"prefix": "AIOPS_EMBEDDING_", "error": describe(error)}
        ) from None
    return Embedder(config, Secrets(api_key=os.environ.get("AIOPS_EMBEDDING_API_KEY", "")))


def _of(connection: Connection) -> Embedder:
    return Embedder(Config(**connection.config), Secrets(**connection.secrets()))


def _loaded(name: str) -> "TextEmbedding":
    """A download cannot be cut, so one that is late goes on with nobody waiting for it."""
    with _loading:
        if name not in _loads or (_loads[name][0].done() and _loads[name][0].exception()):
            for other in [it for it, (load, _until) in _loads.items() if load.done()]:
                del _loads[other]
            _loads[name] = aside(partial(local_model, name)), time.monotonic() + LOAD_SECONDS
        load, until = _loads[name]
    try:
        return load.result(max(until - time.monotonic(), 0))
    except TimeoutError:
        raise ConnectorError(
            _("The embedding model %(name)s is still being downloaded.") % {"name": name}
        ) from None


def local_model(name: str) -> "TextEmbedding":
    # Each reports usage unless told otherwise before it is imported.
    os.environ.update(
        ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1", HF_XET_TELEMETRY_ENABLED="0"
    )
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    if name.lower() not in {m["model"].lower() for m in TextEmbedding.list_supported_models()}:
        # Any other repository with an ONNX export. fastembed only reports `dim`; it is not used.
        TextEmbedding.add_custom_model(
            name, PoolingType.MEAN, normalization=True, sources=ModelSource(hf=name), dim=0
        )
    cache = (
        os.environ.get("FASTEMBED_CACHE_PATH") or platformdirs.user_cache_path("aiops") / "models"
    )
    try:
        return TextEmbedding(name, cache_dir=str(cache), threads=1)
    except Exception as error:
        # The hub client, the tokenizer and onnxruntime share no base class for their errors.
        raise ConnectorError(
            _("The embedding model %(name)s cannot be loaded: %(error)s")
            % {"name": name, "error": error}
        ) from error


def _test(connection: Connection) -> str:
    (vector,) = _of(connection).embed(["The disk is full."])
    return _("The model gives %(count)s dimensions.") % {"count": len(vector)}


KIND = ConnectionKind("embeddings", Config, Secrets, _test)
