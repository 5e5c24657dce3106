"""The one way to ask a model: redacted, limited, retried, validated and on record."""

import random
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from datetime import datetime
from time import sleep
from typing import Any

from django.db import connection
from django.utils.translation import gettext as _

from aiops.connectors import llm
from aiops.connectors.llm import Dialect, ModelBusyError, ModelError, RequestRejectedError
from aiops.core import clock
from aiops.core.redaction import redact_json
from aiops.core.types import JsonObject
from incidents.investigation.models import Exchange, ModelLimits
from incidents.investigation.prompts import (
    EXPECTED_OUTPUT_TOKENS,
    BadReplyError,
    Reply,
    estimate_tokens,
    read_reply,
    request_body,
    window_if_cut,
)
from incidents.investigation.usage import admit

# How often a question is put again, after a bad reply or as too long.
REASKS = 2
# What last worked, by (address, model), so that each process is refused only once.
_dialects: dict[tuple[str, str], Dialect] = {}
_aside: ContextVar[list[Exchange] | None] = ContextVar("calls aside", default=None)


@contextmanager
def calls_aside() -> Iterator[list[Exchange]]:
    """For a replay, whose transaction is rolled back. Yields the calls that are made inside.

    They cost as much as any, so they are limited and stored, but belong to no incident.
    """
    calls: list[Exchange] = []
    token = _aside.set(calls)
    try:
        yield calls
    finally:
        _aside.reset(token)


def has_model() -> bool:
    """Also true for one that is set up wrongly, so that asking it shows what is wrong."""
    try:
        return llm.endpoint("main") is not None
    except ModelError:
        return True


def _endpoint(use: llm.Tier) -> llm.Endpoint:
    if (to := llm.endpoint(use)) is None:
        raise ModelError(_("No model is configured."))
    return to


@dataclass
class Gateway:
    """Asks on behalf of one incident, within the caller's own deadline and token budget."""

    incident_id: int | None
    deadline: datetime | None = None
    budget: int | None = None
    spent: int = 0
    aside: list[Exchange] | None = field(default_factory=_aside.get)
    # The contexts of servers that cut or refused a prompt. An admin may raise one, so not kept.
    windows: dict[tuple[str, str], int] = field(default_factory=dict)

    def ask(
        self,
        schema: type[Reply],
        purpose: str,
        instructions: str,
        data: JsonObject,
        use: llm.Tier = "main",
    ) -> Reply:
        """Raises ModelError. `instructions` is trusted text; all else belongs in `data`."""
        to, limits = _endpoint(use), ModelLimits.load()
        deadline = min(filter(None, [self.deadline, clock.now() + limits.call_deadline]))
        server = (str(to.config.base_url), to.config.model)
        dialect = _dialects.get(server, Dialect())
        config, refused, reasks, complaint = to.config, set(), 0, ""
        while True:
            body = request_body(
                self._fitted(config), dialect, schema, instructions, data, complaint
            )
            send = self._send if self.aside is None else self._send_aside
            try:
                completion = send(to, body, purpose, limits, deadline)
                if window := window_if_cut(body, completion):
                    # The reply is to a part of the question, so it is put again, shorter.
                    self.windows[server] = window
                    continue
                reply = read_reply(completion, schema)
            except RequestRejectedError as refusal:
                if refusal.too_long and reasks < REASKS:
                    reasks, config = reasks + 1, self._shorter(config, body, refusal)
                    continue
                refused.add(dialect)
                if (dialect := dialect.after(refusal, body)) in refused:
                    raise
            except BadReplyError as problem:
                if reasks == REASKS:
                    raise ModelError(
                        _("The model keeps replying badly. %(problem)s") % {"problem": problem}
                    ) from None
                reasks, complaint = reasks + 1, str(problem)
                if not completion.choices[0].message.tool_calls:
                    # llama.cpp drops the tool without a word if the model's template has none.
                    dialect = replace(dialect, tools=False)
            else:
                _dialects[server] = dialect
                return reply

    def _shorter(
        self, config: llm.Config, body: JsonObject, refusal: RequestRejectedError
    ) -> llm.Config:
        """Fitted to the context that the server states or, if that is no news, to less."""
        if refusal.window and refusal.window < self._fitted(config).context_tokens:
            self.windows[str(config.base_url), config.model] = refusal.window
            return config
        smaller = estimate_tokens(body) * 3 // 4 + EXPECTED_OUTPUT_TOKENS
        return config.model_copy(update={"context_tokens": smaller})

    def _fitted(self, config: llm.Config) -> llm.Config:
        window = self.windows.get((str(config.base_url), config.model), config.context_tokens)
        return config.model_copy(update={"context_tokens": min(window, config.context_tokens)})

    def _send_aside(self, *arguments: Any) -> llm.Completion:
        """On another connection, which commits, and so keeps no lock from real investigations."""

        def send() -> llm.Completion:
            with closing(connection):
                return self._send(*arguments)

        with ThreadPoolExecutor(1) as pool:
            return pool.submit(send).result()

    def _send(
        self,
        to: llm.Endpoint,
        body: JsonObject,
        purpose: str,
        limits: ModelLimits,
        deadline: datetime,
    ) -> llm.Completion:
        failures = 0
        while True:
            exchange = Exchange(
                incident_id=self.incident_id if self.aside is None else None,
                purpose=purpose if self.aside is None else f"evaluation: {purpose}",
                model=to.config.model,
                request=body,
                input_tokens=estimate_tokens(body),
                output_tokens=EXPECTED_OUTPUT_TOKENS,
            )
            if self.budget is not None and self.spent + exchange.input_tokens > self.budget:
                raise ModelError(_("The run's token budget is spent."))
            if clock.now() >= deadline:
                raise ModelError(_("The time for an answer has run out."))
            try:
                admit(exchange, limits, audited=self.aside is None)
                if self.aside is not None:
                    self.aside.append(exchange)
                return self._exchange(to, exchange, deadline)
            except ModelBusyError as busy:
                # Waiting for the site's own limit is no failure: nothing was sent.
                failures += exchange.pk is not None
                wait = busy.retry_after
                if wait is None:
                    wait = random.uniform(0.5, 1) * 2 ** (failures - 1)
                if failures > limits.retries or wait >= (deadline - clock.now()).total_seconds():
                    raise
                sleep(wait)

    def _exchange(self, to: llm.Endpoint, exchange: Exchange, deadline: datetime) -> llm.Completion:
        try:
            completion = llm.complete(
                to, exchange.request, (deadline - exchange.at).total_seconds()
            )
        except ModelError as error:
            exchange.error, exchange.input_tokens, exchange.output_tokens = str(error), 0, 0
            raise
        else:
            exchange.response = redact_json(completion.model_dump(mode="json", exclude_none=True))
            exchange.input_tokens = completion.prompt_tokens or exchange.input_tokens
            counted = completion.usage and completion.usage.output_tokens
            exchange.output_tokens = counted or estimate_tokens(exchange.response)
            return completion
        finally:
            self.spent += exchange.input_tokens + exchange.output_tokens
            exchange.cost = (
                exchange.input_tokens * to.config.input_price
                + exchange.output_tokens * to.config.output_price
            ) / 1_000_000
            exchange.seconds = (clock.now() - exchange.at).total_seconds()
            exchange.save()


def ask_cheap(
    incident_id: int | None, schema: type[Reply], purpose: str, instructions: str, data: JsonObject
) -> Reply | None:
    """None if there is no cheap model or it fails: callers must do without."""
    with suppress(ModelError):
        return Gateway(incident_id).ask(schema, purpose, instructions, data, "cheap")
    return None
