"""Slack: cards through the Web API, taps and mentions through Socket Mode."""

import logging
import re
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from html import escape, unescape
from typing import Any, Literal
from urllib.parse import urlsplit
from urllib.request import Request, proxy_bypass

from django.utils.translation import gettext as _
from pydantic import AliasPath, BaseModel, Field, HttpUrl, Json, ValidationError
from slack_sdk import WebClient
from slack_sdk.socket_mode import SocketModeClient
from slack_sdk.socket_mode.request import SocketModeRequest
from slack_sdk.socket_mode.response import SocketModeResponse

from aiops.connectors import deadlines, sending
from aiops.connectors.cards import PROMPTS, Button, Card, Mention, Reply, Tap, Verb, clip
from aiops.connectors.chat import Listening
from aiops.connectors.errors import ConnectorError
from aiops.connectors.kinds import ConnectionKind
from aiops.connectors.models import Connection
from aiops.core.redaction import redact
from aiops.core.types import JsonObject, Schema

logger = logging.getLogger(__name__)
# The SDK would log whole messages and a proxy's password. Its failures are raised instead.
_SILENT = logging.Logger("slack_sdk", logging.CRITICAL)

_STYLES = {Verb.APPROVE: {"style": "primary"}, Verb.STOP: {"style": "danger"}}
_GONE = {"message_not_found", "cant_update_message", "edit_window_closed"}
_UNFIT = {"msg_blocks_too_long", "msg_too_long", "invalid_blocks", "invalid_blocks_format"}


class _NotAllowedError(ConnectorError):
    """The app lacks a scope."""


_REFUSALS = (
    dict.fromkeys(_GONE, sending.MessageGoneError)
    | dict.fromkeys(_UNFIT, sending.ContentRefusedError)
    | dict.fromkeys(["missing_scope", "not_allowed_token_type"], _NotAllowedError)
)
# A person, a channel or a link in a message, as <@U123> or <https://example.org|its label>.
_MARKUP = re.compile(r"<([^<>|]*)(?:\|([^<>]*))?>")
# Without these Slack would look for markup, mentions and links in the notification's text.
_AS_TYPED: JsonObject = {
    "mrkdwn": False,
    "parse": "none",
    "unfurl_links": False,
    "unfurl_media": False,
}


class Config(Schema):
    url: HttpUrl = HttpUrl("https://slack.com/api")


class Secrets(Schema):
    bot_token: str = Field(pattern=r"^xoxb-[!-~]+$", description="Needs the scope chat:write.")
    app_token: str = Field(pattern=r"^xapp-[!-~]+$", description="Needs connections:write.")


class _Answer(BaseModel):
    ok: bool
    error: str = ""


class _Person(BaseModel):
    id: str


class _Container(BaseModel):
    channel_id: str
    message_ts: str


class _Action(BaseModel):
    value: Json[Button]


class _Input(BaseModel):
    value: str | None = None


class _Click(BaseModel):
    type: Literal["block_actions"]
    user: _Person
    container: _Container
    actions: list[_Action] = Field(min_length=1)
    state: dict[Literal["values"], dict[str, dict[str, _Input]]] = {}

    def tap(self) -> Tap:
        typed = self.state.get("values", {}).get("reason", {}).get("reason", _Input())
        reference = f"{self.container.channel_id}/{self.container.message_ts}"
        return Tap(self.user.id, reference, self.actions[0].value, typed.value or "")


class _Message(BaseModel):
    type: Literal["app_mention", "message"]
    user: str
    channel: str
    channel_type: str = ""
    ts: str
    thread_ts: str = ""
    text: str = ""
    # No bot is answered, and least of all this one.
    bot_id: None = None


class _Event(BaseModel):
    event: _Message
    bot: str = Field("", validation_alias=AliasPath("authorizations", 0, "user_id"))

    def mention(self) -> Mention | None:
        event, private = self.event, self.event.channel_type == "im"
        if event.type == "message" and not private:
            return None
        text = _MARKUP.sub(lambda it: "" if it[1] == f"@{self.bot}" else it[2] or it[1], event.text)
        own, thread = (f"{event.channel}/{ts}" for ts in (event.ts, event.thread_ts or event.ts))
        return Mention(event.user, own, thread, unescape(text), private)


def _connect(client: SocketModeClient) -> None:
    """The SDK keeps its socket to itself, so a handshake that drags on can only be left behind."""
    handshake = deadlines.aside(client.connect)
    try:
        handshake.result(sending.TIMEOUT_SECONDS)
    except TimeoutError as error:
        handshake.add_done_callback(lambda _: client.close())
        raise ConnectorError(
            _("The WebSocket failed: %(error)s") % {"error": repr(error)}
        ) from None


class _WebClient(WebClient):
    """Sends as every channel does: the SDK's own way has no limit on a reply's time or size."""

    def _perform_urllib_http_request_internal(self, url: str, req: Request) -> JsonObject:
        response = sending.request("POST", url, content=req.data, headers=req.header_items())
        answer = sending.read(response, _Answer)
        if answer.ok:
            return {"status": 200, "headers": response.headers, "body": response.text}
        raise _REFUSALS.get(answer.error, ConnectorError)(
            _("Slack refused %(method)s: %(error)s.")
            % {"method": url.rpartition("/")[2], "error": answer.error}
        )


class App:
    def __init__(self, connection: Connection) -> None:
        url = str(Config.model_validate(connection.config).url)
        secrets = Secrets.model_validate(connection.secrets())
        self._app_token = secrets.app_token
        # The job that sends a message tries again.
        self._web = _WebClient(secrets.bot_token, url, logger=_SILENT, retry_handlers=[])

    def check(self) -> str:
        self._web.apps_connections_open(app_token=self._app_token)
        team = self._web.auth_test()["team"]
        return _("Slack answers for the workspace %(team)s.") % {"team": team}

    def post(self, chat: str, card: Card, news: str, key: str) -> str:
        text = _escaped("\n".join(filter(None, [card.title, clip(card.cause, 600), news])))
        sent = self._web.chat_postMessage(
            channel=chat, text=text, blocks=_blocks(card), **_AS_TYPED
        )
        return f"{sent['channel']}/{sent['ts']}"

    def update(self, reference: str, card: Card) -> None:
        channel, ts = reference.split("/")
        text = _escaped(card.title)
        self._web.chat_update(channel=channel, ts=ts, text=text, blocks=_blocks(card), parse="none")

    def reply(self, reference: str, text: str, key: str) -> None:
        channel, ts = reference.split("/")
        self._web.chat_postMessage(
            channel=channel, thread_ts=ts, reply_broadcast=True, **_message(text)
        )

    def answer(self, thread: str, asked: str, reply: Reply, key: str, *, again: bool) -> None:
        channel, ts = thread.split("/")
        if again and self._is_in_thread(key, channel, ts, since=asked.split("/")[1]):
            return
        blocks = [_section(reply.shown_text()) | {"block_id": key}, *_sections(reply.sections())]
        if reply.url:
            blocks.append({"type": "actions", "elements": _links([(_("Open"), reply.url)])})
        text = _escaped(clip(reply.shown_text(), 300))
        self._web.chat_postMessage(
            channel=channel, thread_ts=ts, text=text, blocks=blocks, **_AS_TYPED
        )

    def _is_in_thread(self, key: str, channel: str, ts: str, since: str) -> bool:
        """Slack takes no key by which it would post a message only once."""
        try:
            found = self._web.conversations_replies(channel=channel, ts=ts, oldest=since)
        except _NotAllowedError as error:
            logger.warning("An answer may appear twice in Slack. %s", error)
            return False
        blocks = (block for message in found["messages"] for block in message.get("blocks", []))
        return any(block.get("block_id") == key for block in blocks)

    def listen(self, listening: Listening) -> None:
        # The listener reconnects, so that it can show why that fails. Taps keep their order.
        client = SocketModeClient(
            self._app_token, _SILENT, self._web, auto_reconnect_enabled=False, concurrency=1
        )
        errors: list[Exception] = []
        client.on_error_listeners.append(errors.append)
        client.socket_mode_request_listeners.append(partial(self._answer, listening))
        with closing(client):
            client.wss_uri = client.issue_new_wss_url()
            if not (host := urlsplit(client.wss_uri or "").hostname):
                raise ConnectorError(_("The chat gave no WebSocket address."))
            # The SDK does not read NO_PROXY.
            client.proxy = None if proxy_bypass(host) else client.proxy
            _connect(client)
            if connected := client.is_connected():
                listening.on_connected()
            while client.is_connected() and not listening.stop.wait(0.5):
                pass
            if errors or not connected:
                error = redact(str(errors[0])) if errors else _("the handshake was refused")
                raise ConnectorError(_("The WebSocket failed: %(error)s") % {"error": error})

    def _answer(self, listening: Listening, client: Any, request: SocketModeRequest) -> None:
        # Slack sends an event again until it is acknowledged.
        if (mention := _mention_in(request.payload)) and not listening.on_mention(mention):
            return
        client.send_socket_mode_response(SocketModeResponse(request.envelope_id))
        try:
            click = _Click.model_validate(request.payload)
        except ValidationError:
            # Slack also reports presses of the link to the console.
            return
        answer, channel = listening.on_tap(click.tap()), click.container.channel_id
        try:
            self._web.chat_postEphemeral(channel=channel, user=click.user.id, **_message(answer))
        except ConnectorError as error:
            logger.warning("Could not answer a tap in Slack: %s", error)


def _mention_in(payload: JsonObject) -> Mention | None:
    try:
        return _Event.model_validate(payload).mention()
    except ValidationError:
        return None


def _message(text: str) -> JsonObject:
    return {"text": _escaped(clip(text)), "blocks": [_section(text)], **_AS_TYPED}


def _blocks(card: Card) -> list[JsonObject]:
    blocks = [{"type": "header", "text": _plain(clip(card.title, 150))}]
    blocks += [*_sections(card.opening()), _section(card.summary()), *_sections(card.details())]
    if prompts := [PROMPTS[button.verb] for button in card.buttons if button.verb in PROMPTS]:
        field = {"type": "plain_text_input", "action_id": "reason", "max_length": 500}
        label = _plain(str(prompts[0]))
        blocks.append({"type": "input", "block_id": "reason", "label": label, "element": field})
    links = _links([(_("Open"), card.url), *card.shown_links()])
    return [*blocks, {"type": "actions", "elements": [*map(_button, card.buttons), *links]}]


def _links(links: list[tuple[str, str]]) -> list[JsonObject]:
    return [
        {"type": "button", "action_id": f"open-{place}", "text": _plain(label), "url": url}
        for place, (label, url) in enumerate(links)
    ]


def _sections(sections: list[tuple[str, str]]) -> Iterator[JsonObject]:
    for heading, text in sections:
        yield {"type": "context", "elements": [_plain(heading)]}
        yield _section(text)


def _button(button: Button) -> JsonObject:
    return {
        "type": "button",
        "action_id": button.verb,
        "text": _plain(str(button.verb.label)),
        "value": button.model_dump_json(),
        **_STYLES.get(button.verb, {}),
    }


def _section(text: str) -> JsonObject:
    return {"type": "section", "text": _plain(clip(text))}


def _plain(text: str) -> JsonObject:
    return {"type": "plain_text", "text": _escaped(text), "emoji": False}


def _escaped(text: str) -> str:
    return escape(text, quote=False)


KIND = ConnectionKind("slack", Config, Secrets, lambda connection: App(connection).check())
