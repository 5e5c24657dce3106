"""Feishu and Lark: cards through the open API, taps and mentions through the long connection."""

import json
import time
from functools import cache

from django.utils.translation import gettext as _
from pydantic import AliasPath, BaseModel, Field, HttpUrl

from aiops.connectors import feishu_cards, feishu_socket, sending
from aiops.connectors.cards import Card, Reply
from aiops.connectors.chat import Listening
from aiops.connectors.errors import ConnectorError
from aiops.connectors.kinds import ConnectionKind
from aiops.connectors.models import Connection
from aiops.core.types import JsonObject, Schema

_MESSAGES = "/open-apis/im/v1/messages"
_THROTTLED = {230020, 99991400}
# Recalled, older than 14 days, deleted.
_GONE = {230011, 230031, 230110}
# Sensitive content, too long, stopped by the tenant's audit, a card that cannot be built.
_UNFIT = {230022, 230025, 230028, 230099}
_REFUSALS = dict.fromkeys(_GONE, sending.MessageGoneError) | dict.fromkeys(
    _UNFIT, sending.ContentRefusedError
)

# (address, app id, secret) -> (token, when to ask for the next)
_tokens: dict[tuple[str, str, str], tuple[str, float]] = {}


class Config(Schema):
    app_id: str = Field(min_length=1)
    url: HttpUrl = Field(
        HttpUrl("https://open.feishu.cn"), description="For Lark: https://open.larksuite.com"
    )


class Secrets(Schema):
    app_secret: str = Field(min_length=1)


class _Answer(BaseModel):
    code: int
    msg: str = ""
    tenant_access_token: str = ""
    expire: int = 0
    message_id: str = Field("", validation_alias=AliasPath("data", "message_id"))
    bot_id: str = Field("", validation_alias=AliasPath("bot", "open_id"))
    socket_url: str = Field("", validation_alias=AliasPath("data", "URL"))
    ping_seconds: int = Field(
        120, validation_alias=AliasPath("data", "ClientConfig", "PingInterval")
    )


class App:
    def __init__(self, connection: Connection) -> None:
        config = Config.model_validate(connection.config)
        self._url, self._id = str(config.url).rstrip("/"), config.app_id
        self._secret = Secrets.model_validate(connection.secrets()).app_secret
        self._login = self._url, self._id, self._secret

    def check(self) -> str:
        _tokens.pop(self._login, None)
        self._token()
        self._endpoint()
        return _("Feishu accepts the app %(id)s.") % {"id": self._id}

    def post(self, chat: str, card: Card, news: str, key: str) -> str:
        body = _message(feishu_cards.render(card, news), key) | {"receive_id": chat}
        receiver = "open_id" if chat.startswith("ou_") else "chat_id"
        return self._as_app("POST", f"{_MESSAGES}?receive_id_type={receiver}", body).message_id

    def update(self, reference: str, card: Card) -> None:
        self._as_app("PATCH", f"{_MESSAGES}/{reference}", _content(feishu_cards.render(card)))

    def reply(self, reference: str, text: str, key: str) -> None:
        body = _message(feishu_cards.render_text(text), key)
        self._as_app("POST", f"{_MESSAGES}/{reference}/reply", body)

    def answer(self, thread: str, asked: str, reply: Reply, key: str, *, again: bool) -> None:
        body = _message(feishu_cards.render_reply(reply), key)
        self._as_app("POST", f"{_MESSAGES}/{asked}/reply", body)

    def listen(self, listening: Listening) -> None:
        endpoint = self._endpoint()
        feishu_socket.serve(endpoint.socket_url, endpoint.ping_seconds, listening, cache(self._bot))

    def _bot(self) -> str:
        return self._as_app("GET", "/open-apis/bot/v3/info", None).bot_id

    def _endpoint(self) -> _Answer:
        body = {"AppID": self._id, "AppSecret": self._secret}
        return self._call("POST", "/callback/ws/endpoint", body)

    def _token(self) -> str:
        token, renew_at = _tokens.get(self._login, ("", 0.0))
        if not token or time.monotonic() >= renew_at:
            body = {"app_id": self._id, "app_secret": self._secret}
            answer = self._call("POST", "/open-apis/auth/v3/tenant_access_token/internal", body)
            token = answer.tenant_access_token
            _tokens[self._login] = token, time.monotonic() + answer.expire - 300
        return token

    def _as_app(self, method: str, path: str, body: JsonObject | None) -> _Answer:
        try:
            return self._call(method, path, body, Authorization=f"Bearer {self._token()}")
        except (sending.RateLimitedError, sending.ContentRefusedError):
            raise
        except ConnectorError:
            # The token may have been revoked; the next try asks again.
            _tokens.pop(self._login, None)
            raise

    def _call(self, method: str, path: str, body: JsonObject | None, **headers: str) -> _Answer:
        response = sending.request(method, self._url + path, json=body, headers=headers)
        answer = sending.read(response, _Answer)
        if answer.code in _THROTTLED:
            raise sending.RateLimitedError(response)
        if answer.code:
            raise _REFUSALS.get(answer.code, ConnectorError)(
                _("Feishu refused: %(msg)s (code %(code)s).")
                % {"msg": answer.msg, "code": answer.code}
            )
        return answer


def _message(card: JsonObject, key: str) -> JsonObject:
    """Feishu sends a message once for each `uuid`."""
    return _content(card) | {"msg_type": "interactive", "uuid": key}


def _content(card: JsonObject) -> JsonObject:
    return {"content": json.dumps(card, ensure_ascii=False, separators=(",", ":"))}


KIND = ConnectionKind("feishu", Config, Secrets, lambda connection: App(connection).check())
