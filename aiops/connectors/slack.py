"""Slack: cards through the Web API, taps through Socket Mode."""

import json
import logging
from collections.abc import Iterator
from html import escape
from typing import Any, Literal

from django.utils.translation import gettext as _
from pydantic import BaseModel, Field, HttpUrl, Json, ValidationError

from aiops.connectors import sending
from aiops.connectors.cards import PROMPTS, Button, Card, Tap, Verb, clip
from aiops.connectors.chat import Listening
from aiops.connectors.errors import ConnectorError
from aiops.connectors.kinds import ConnectionKind
from aiops.connectors.models import Connection
from aiops.connectors.sockets import open_socket, receive
from aiops.core.types import JsonObject, Schema

logger = logging.getLogger(__name__)

_STYLES = {Verb.APPROVE: {"style": "primary"}, Verb.STOP: {"style": "danger"}}
_GONE = {"message_not_found", "cant_update_message", "edit_window_closed"}
_UNFIT = {"msg_blocks_too_long", "msg_too_long", "invalid_blocks", "invalid_blocks_format"}
_REFUSALS = dict.fromkeys(_GONE, sending.MessageGoneError) | dict.fromkeys(
    _UNFIT, sending.ContentRefusedError
)
# Without these Slack would look for markup, mentions and links in the notification's text.
_AS_TYPED = {"mrkdwn": False, "parse": "none", "unfurl_links": False, "unfurl_media": False}


class Config(Schema):
    url: HttpUrl = HttpUrl("https://slack.com/api")


class Secrets(Schema):
    bot_token: str = Field(pattern=r"^xoxb-[!-~]+$", description="Needs the scope chat:write.")
    app_token: str = Field(pattern=r"^xapp-[!-~]+$", description="Needs connections:write.")


class _Answer(BaseModel):
    ok: bool
    error: str = ""
    channel: str = ""
    ts: str = ""
    url: str = ""
    team: str = ""


class _Envelope(BaseModel):
    type: str
    envelope_id: str = ""
    payload: JsonObject = {}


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


class App:
    def __init__(self, connection: Connection) -> None:
        self._url = str(Config.model_validate(connection.config).url).rstrip("/")
        self._secrets = Secrets.model_validate(connection.secrets())

    def check(self) -> str:
        self._socket_url()
        return _("Slack answers for the workspace %(team)s.") % {
            "team": self._call("auth.test").team
        }

    def post(self, chat: str, card: Card, news: str, key: str) -> str:
        text = _escaped("\n".join(filter(None, [card.title, clip(card.cause, 600), news])))
        sent = self._call(
            "chat.postMessage", channel=chat, text=text, blocks=_blocks(card), **_AS_TYPED
        )
        return f"{sent.channel}/{sent.ts}"

    def update(self, reference: str, card: Card) -> None:
        channel, ts = reference.split("/")
        text = _escaped(card.title)
        self._call(
            "chat.update", channel=channel, ts=ts, text=text, blocks=_blocks(card), parse="none"
        )

    def reply(self, reference: str, text: str, key: str) -> None:
        channel, ts = reference.split("/")
        self._say("chat.postMessage", text, channel=channel, thread_ts=ts, reply_broadcast=True)

    def listen(self, listening: Listening) -> None:
        with open_socket(self._socket_url()) as socket:
            while not listening.stop.is_set():
                if (message := receive(socket)) is None:
                    continue
                envelope = _Envelope.model_validate_json(message)
                if envelope.envelope_id:
                    socket.send(json.dumps({"envelope_id": envelope.envelope_id}))
                if envelope.type == "hello":
                    listening.on_connected()
                elif envelope.type == "disconnect":
                    return
                elif envelope.type == "interactive":
                    self._answer(envelope.payload, listening)

    def _answer(self, payload: JsonObject, listening: Listening) -> None:
        try:
            click = _Click.model_validate(payload)
        except ValidationError:
            # Slack also reports presses of the link to the console.
            return
        answer, channel = listening.on_tap(click.tap()), click.container.channel_id
        try:
            self._say("chat.postEphemeral", answer, channel=channel, user=click.user.id)
        except ConnectorError as error:
            logger.warning("Could not answer a tap in Slack: %s", error)

    def _socket_url(self) -> str:
        return self._call("apps.connections.open", self._secrets.app_token).url

    def _say(self, method: str, text: str, **where: Any) -> None:
        self._call(method, text=_escaped(clip(text)), blocks=[_section(text)], **where, **_AS_TYPED)

    def _call(self, method: str, token: str = "", /, **body: Any) -> _Answer:
        headers = {
            "Authorization": f"Bearer {token or self._secrets.bot_token}",
            "Content-Type": "application/json; charset=utf-8",
        }
        response = sending.request("POST", f"{self._url}/{method}", json=body, headers=headers)
        answer = sending.read(response, _Answer)
        if answer.ok:
            return answer
        raise _REFUSALS.get(answer.error, ConnectorError)(
            _("Slack refused %(method)s: %(error)s.") % {"method": method, "error": answer.error}
        )


def _blocks(card: Card) -> list[JsonObject]:
    blocks = [{"type": "header", "text": _plain(clip(card.title, 150))}]
    blocks += [*_sections(card.opening()), _section(card.summary()), *_sections(card.details())]
    if prompts := [PROMPTS[button.verb] for button in card.buttons if button.verb in PROMPTS]:
        field = {"type": "plain_text_input", "action_id": "reason", "max_length": 500}
        label = _plain(str(prompts[0]))
        blocks.append({"type": "input", "block_id": "reason", "label": label, "element": field})
    links = [
        {"type": "button", "action_id": f"open-{place}", "text": _plain(label), "url": url}
        for place, (label, url) in enumerate([(_("Open"), card.url), *card.shown_links()])
    ]
    return [*blocks, {"type": "actions", "elements": [*map(_button, card.buttons), *links]}]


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
