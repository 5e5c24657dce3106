"""One request to an OpenAI-compatible model. Limits, retries and records are the gateway's."""

import os
import re
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, Literal

from django.utils.translation import gettext as _
from pydantic import BaseModel, Field, HttpUrl, ValidationError

from aiops.connectors.deadlines import run_within
from aiops.connectors.errors import ConnectorError
from aiops.connectors.http import tls_context
from aiops.connectors.kinds import ConnectionKind
from aiops.connectors.models import Connection, all_connections
from aiops.connectors.openai_api import cause_of, client_options
from aiops.connectors.web_threads import take_place
from aiops.core.errors import describe
from aiops.core.types import JsonObject, Schema

Tier = Literal["main", "cheap"]

_VARIABLES: dict[Tier, str] = {"main": "AIOPS_LLM_", "cheap": "AIOPS_CHEAP_LLM_"}
_OVERFLOW_WORDS = ("context length", "context size", "context_length", "context window", "too long")
# As OpenAI, vLLM and llama.cpp state their context.
_WINDOW = re.compile(r"(?:context length is|max_model_len=\D{0,20}|context size \() ?(\d{3,})")
_OUTPUT_LIMIT = re.compile(r"max_?(?:completion_?|output_?|new_?)?tokens")
# As OpenAI, Anthropic, Groq, and DeepSeek and Qwen state their cap.
_OUTPUT_CAP = re.compile(r"(?:at most|\d >|less than or equal to|\[1,) ?`?(\d{2,})")
_TOO_LARGE = re.compile(r"too (?:large|big|high)|exceed|range|greater than|less than|maximum")
_LEAST_OUTPUT = 512
# What a tool and a chat template add to a prompt.
_FRAME_TOKENS = 400
# About the agent's later rounds, and the longest output that is summarised.
_TRIAL_TOKENS: dict[Tier, int] = {"main": 6000, "cheap": 2000}


class Config(Schema):
    base_url: HttpUrl
    model: str = Field(min_length=1)
    use: Tier = "main"
    context_tokens: int = Field(32_000, ge=2000, description="As the server is set up.")
    max_output_tokens: int = Field(8000, ge=16, description="Reasoning counts as output.")
    input_price: Decimal = Field(Decimal(0), ge=0, description="For a million tokens.")
    output_price: Decimal = Field(Decimal(0), ge=0, description="For a million tokens.")
    extra_body: JsonObject = Field({}, description="Added to each request, to switch thinking.")


class Secrets(Schema):
    api_key: str = ""


@dataclass(frozen=True)
class Endpoint:
    config: Config
    secrets: Secrets


class ModelError(ConnectorError):
    """The model gave no answer that can be used."""


class ModelBusyError(ModelError):
    """It may work a little later."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class RequestRejectedError(ModelError):
    """The server takes no request of this form."""

    @property
    def too_long(self) -> bool:
        return bool(self.window) or any(word in str(self).lower() for word in _OVERFLOW_WORDS)

    @property
    def window(self) -> int | None:
        """The server's context, if it says."""
        found = _WINDOW.search(str(self).lower())
        return int(found[1]) if found else None


@dataclass(frozen=True)
class Dialect:
    """The form of request that a server takes. Only its refusals tell."""

    tools: bool = True
    stream: bool = False
    output_limit: str = "max_tokens"
    # The model's own cap on its output.
    most_output: int | None = None

    def after(self, refusal: RequestRejectedError, body: JsonObject) -> "Dialect":
        """What to try next, since `body` was refused. The same, if the refusal does not tell."""
        words, asked = str(refusal).lower(), body.get(self.output_limit, 0)
        if refusal.too_long:
            return self
        if _OUTPUT_LIMIT.search(words) and _TOO_LARGE.search(words):
            caps = [cap for cap in map(int, _OUTPUT_CAP.findall(words)) if cap < asked]
            return replace(self, most_output=caps[0] if caps else max(asked // 2, _LEAST_OUTPUT))
        if "max_completion_tokens" in words:
            return replace(self, output_limit="max_completion_tokens")
        if "stream" in words and not self.stream:
            return replace(self, stream=True)
        if "tool" in words:
            return replace(self, tools=False)
        return self

    def body(self, config: Config, messages: list[JsonObject], tool: JsonObject) -> JsonObject:
        body = config.extra_body | {"model": config.model, "messages": messages}
        if self.tools:
            # Neither a forced tool nor response_format is accepted everywhere.
            body |= {"tools": [{"type": "function", "function": tool}], "tool_choice": "auto"}
        if self.stream:
            body |= {"stream": True, "stream_options": {"include_usage": True}}
        return body

    def output(self, config: Config, size: int) -> JsonObject:
        """The limit on the reply to a request of `size` tokens."""
        most = min(config.max_output_tokens, self.most_output or config.max_output_tokens)
        return {self.output_limit: min(most, config.context_tokens - size)}


class _Function(BaseModel):
    # A JSON text by the protocol, but some servers send the object.
    arguments: str | JsonObject


class _ToolCall(BaseModel):
    function: _Function


class Message(BaseModel):
    content: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    tool_calls: list[_ToolCall] | None = None


class _Choice(BaseModel):
    message: Message
    finish_reason: str | None = None


class _Usage(BaseModel):
    prompt_tokens: int | None = Field(None, ge=0, lt=10**8)
    completion_tokens: int | None = Field(None, ge=0, lt=10**8)
    total_tokens: int | None = Field(None, ge=0, lt=10**8)

    @property
    def output_tokens(self) -> int | None:
        """Gemini counts its thinking only in the total, and may give no `completion_tokens`."""
        if self.total_tokens and self.prompt_tokens:
            return max(self.total_tokens - self.prompt_tokens, self.completion_tokens or 0)
        return self.completion_tokens


class Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None

    @property
    def prompt_tokens(self) -> int:
        """0 if the server does not say."""
        return (self.usage and self.usage.prompt_tokens) or 0


_stand_ins: ContextVar[Mapping[Tier, Endpoint | None] | None] = ContextVar("models", default=None)


@contextmanager
def using(others: Mapping[Tier, Endpoint | None]) -> Iterator[None]:
    """Inside the block these take the place of the configured models; None is no model."""
    token = _stand_ins.set(others)
    try:
        yield
    finally:
        _stand_ins.reset(token)


def endpoint(use: Tier) -> Endpoint | None:
    """The environment's, else a connection's. There is no default address."""
    if use in (others := _stand_ins.get() or {}):
        return others[use]
    prefix = _VARIABLES[use]
    settings = {
        name: value
        for name in ("base_url", "model", "context_tokens", "api_key")
        if (value := os.environ.get(prefix + name.upper(), "").strip())
    }
    if settings.keys() & {"base_url", "model"}:
        secrets = Secrets(api_key=settings.pop("api_key", ""))
        try:
            return Endpoint(Config.model_validate(settings | {"use": use}), secrets)
        except ValidationError as error:
            raise ModelError(
                _("The %(prefix)s* variables are wrong: %(error)s.")
                % {"prefix": prefix, "error": describe(error)}
            ) from None
    connections = (it for it in all_connections() if it.kind == "llm")
    return next((_of(c) for c in connections if c.config.get("use", "main") == use), None)


def _of(connection: Connection) -> Endpoint:
    try:
        return Endpoint(Config(**connection.config), Secrets(**connection.secrets()))
    except ConnectorError as error:
        raise ModelError(str(error)) from None


def complete(to: Endpoint, body: JsonObject, seconds: float) -> Completion:
    """`seconds` is for the whole reply: a server can pad a slow one to beat a read time-out."""
    import httpx2
    import openai

    take_place()
    key = to.secrets.api_key
    try:
        return Completion.model_validate(run_within(seconds, _send(to, body)))
    except TimeoutError:
        raise ModelError(
            _("The model did not answer within %(seconds).0f s.") % {"seconds": seconds}
        ) from None
    except openai.APIStatusError as error:
        status = error.status_code
        message = _("The model's server refused: %(error)s") % {"error": cause_of(error, key)}
        if status in (408, 429) or status >= 500:
            raise ModelBusyError(
                message, _seconds(error.response.headers.get("retry-after"))
            ) from None
        raise (RequestRejectedError if status in (400, 413, 422) else ModelError)(message) from None
    # A SOCKS proxy in the environment needs a package, which the ImportError names.
    except (openai.APIError, httpx2.HTTPError, ImportError) as error:
        raise ModelBusyError(
            _("The model cannot be reached: %(error)s") % {"error": cause_of(error, key)}
        ) from None
    except (ValueError, TypeError, AttributeError, AssertionError, RecursionError):
        raise ModelError(
            _("The server's reply is not a chat completion; check base_url.")
        ) from None


async def _send(to: Endpoint, body: JsonObject) -> Any:
    import openai
    from openai.lib.streaming.chat import ChatCompletionStreamState

    async with openai.AsyncOpenAI(
        **client_options(to.config.base_url, to.secrets.api_key),
        timeout=openai.Timeout(None, connect=10),
        http_client=openai.DefaultAsyncHttpxClient(follow_redirects=False, verify=tls_context("")),
    ) as client:
        create = client.chat.completions.with_raw_response.create
        core = {"model": body["model"], "messages": body["messages"]}
        if not body.get("stream"):
            return (await create(**core, extra_body=body)).http_response.json()
        state: Any = ChatCompletionStreamState()
        async for chunk in await client.chat.completions.create(
            **core, stream=True, extra_body=body
        ):
            state.handle_chunk(chunk)
        return state.current_completion_snapshot.model_dump(warnings=False)


def _seconds(retry_after: str | None) -> float | None:
    with suppress(ValueError):
        return max(0.0, float(retry_after or ""))
    return None


def try_endpoint(to: Endpoint, *, full_size: bool = False) -> str:
    """Asks as the agent does. The regular check of a connection saves itself the long prompt."""
    config, dialect = to.config, Dialect()
    size = _TRIAL_TOKENS[config.use] if full_size else 0
    # Each " the" is one token. No server has cached a prompt that starts with a new id.
    text = f"{uuid.uuid4().hex[:8]}{' the' * size}\nSay OK."
    shape = {"type": "object", "properties": {"text": {"type": "string"}}}
    tool = {"name": "reply", "description": "Give your reply.", "parameters": shape}
    refused: list[JsonObject] = []
    while True:
        if config.context_tokens < size + _LEAST_OUTPUT + _FRAME_TOKENS and full_size:
            raise _too_short(config.context_tokens, size)
        body = dialect.body(config, [{"role": "user", "content": text}], tool)
        body |= dialect.output(config, size + _FRAME_TOKENS)
        try:
            completion = complete(to, body, seconds=120 if full_size else 60)
            break
        except RequestRejectedError as refusal:
            if body in refused:
                raise
            refused.append(body)
            dialect = dialect.after(refusal, body)
            window = min(refusal.window or config.context_tokens, config.context_tokens)
            config = config.model_copy(update={"context_tokens": window})
    if 0 < completion.prompt_tokens < 0.9 * size:
        raise _too_short(completion.prompt_tokens, size)
    told = [_("%(model)s answered") % {"model": config.model}]
    if dialect.most_output:
        told.append(_("its replies are kept to %(count)s tokens") % {"count": dialect.most_output})
    if config.context_tokens < to.config.context_tokens:
        told.append(_("requests are fitted to %(count)s tokens") % {"count": config.context_tokens})
    return "; ".join(told)


def _too_short(has: int, size: int) -> ModelError:
    return ModelError(
        _(
            "The model reads only %(has)s tokens, and needs about %(needs)s. Raise the server's "
            "context (vLLM: --max-model-len; Ollama: OLLAMA_CONTEXT_LENGTH) and context_tokens."
        )
        % {"has": has, "needs": size + 2000}
    )


KIND = ConnectionKind("llm", Config, Secrets, lambda connection: try_endpoint(_of(connection)))
