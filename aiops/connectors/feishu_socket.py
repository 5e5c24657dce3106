"""Feishu's long connection: protobuf frames on a WebSocket, with pings of its own.

Feishu's SDK takes 5 s and 170 MB to import, and holds `websockets` to an old release.
"""

import base64
import json
import logging
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Literal
from urllib.parse import parse_qs, urlsplit

from django.utils.translation import gettext as _
from google.protobuf import descriptor_pb2, message_factory
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import DecodeError
from pydantic import AliasPath, BaseModel, Field, Json, ValidationError
from websockets.exceptions import InvalidURI, WebSocketException
from websockets.sync.client import ClientConnection, connect

from aiops.connectors.cards import Button, Mention, Tap
from aiops.connectors.chat import Listening
from aiops.connectors.errors import ConnectorError

logger = logging.getLogger(__name__)

_CONTROL, _DATA = 0, 1
_MOST_UNFINISHED = 100


def _frame_class() -> Any:
    """The fields that are used here. Protobuf carries the others into the answer unchanged."""
    field = descriptor_pb2.FieldDescriptorProto
    layout = {
        "Header": [("key", 1, field.TYPE_STRING), ("value", 2, field.TYPE_STRING)],
        "Frame": [
            ("sequence", 1, field.TYPE_UINT64),
            ("log", 2, field.TYPE_UINT64),
            ("service", 3, field.TYPE_INT32),
            ("method", 4, field.TYPE_INT32),
            ("payload", 8, field.TYPE_BYTES),
        ],
    }
    file = descriptor_pb2.FileDescriptorProto(name="feishu.proto")
    for name, fields in layout.items():
        message = file.message_type.add(name=name)
        for label, number, kind in fields:
            message.field.add(name=label, number=number, type=kind, label=field.LABEL_OPTIONAL)
    file.message_type[-1].field.add(
        name="headers", number=5, type_name="Header", label=field.LABEL_REPEATED
    )
    pool = DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Frame"))


Frame = _frame_class()


class _Click(BaseModel):
    person: str = Field(validation_alias=AliasPath("event", "operator", "open_id"))
    reference: str = Field(validation_alias=AliasPath("event", "context", "open_message_id"))
    button: Button = Field(validation_alias=AliasPath("event", "action", "value"))
    reason: str | None = Field(
        None, validation_alias=AliasPath("event", "action", "form_value", "reason")
    )


class _Named(BaseModel):
    # What stands for the name in the text, as @_user_1.
    key: str
    name: str = ""
    open_id: str | None = Field(None, validation_alias=AliasPath("id", "open_id"))


class _Piece(BaseModel):
    text: str = ""
    # Of a mention: its key.
    user_id: str = ""


class _Content(BaseModel):
    text: str = ""
    # The lines of a rich text.
    content: list[list[_Piece]] = []


class _Message(BaseModel):
    message_id: str = Field(pattern=r"^[\w-]+$")
    root_id: str | None = None
    chat_type: str
    content: Json[_Content]
    mentions: list[_Named] | None = None


class _Received(BaseModel):
    sender: Literal["user"] = Field(validation_alias=AliasPath("event", "sender", "sender_type"))
    person: str = Field(validation_alias=AliasPath("event", "sender", "sender_id", "open_id"))
    message: _Message = Field(validation_alias=AliasPath("event", "message"))

    def mention(self, bot: Callable[[], str]) -> Mention | None:
        """An app with wider permissions also gets the messages that are not for it."""
        message, named = self.message, self.message.mentions or []
        private = message.chat_type == "p2p"
        if not private and not any(it.open_id == bot() for it in named):
            return None
        names = {it.key: "" if it.open_id == bot() else it.name for it in named}
        lines = ("".join(it.text or it.user_id for it in line) for line in message.content.content)
        text = message.content.text or "\n".join(lines)
        text = re.sub(r"@_user_[0-9]+", lambda key: names.get(key[0], key[0]), text)
        thread = message.root_id or message.message_id
        return Mention(self.person, message.message_id, thread, text, private)


class _Headers(BaseModel):
    type: str = ""
    message_id: str = ""
    # A long event comes as `sum` frames, numbered by `seq`.
    sum: int = 1
    seq: int = 0


def serve(url: str, ping_seconds: float, listening: Listening, bot: Callable[[], str]) -> None:
    """`bot` gives the open_id of the app's own bot."""
    service = int(parse_qs(urlsplit(url).query).get("service_id", ["0"])[0])
    ping = Frame(sequence=0, log=0, service=service, method=_CONTROL)
    ping.headers.add(key="type", value="ping")
    unfinished: dict[str, dict[int, bytes]] = {}
    with _open(url) as socket:
        listening.on_connected()
        next_ping = time.monotonic()
        while not listening.stop.is_set():
            if time.monotonic() >= next_ping:
                socket.send(ping.SerializeToString())
                next_ping = time.monotonic() + ping_seconds
            try:
                frame = Frame.FromString(socket.recv(timeout=0.5, decode=False))
            except TimeoutError:
                continue
            except DecodeError:
                raise ConnectorError(_("Feishu sent a frame that cannot be read.")) from None
            if frame.method == _DATA and (event := _whole_event(frame, unfinished)):
                frame.payload = _answer(event, listening, bot)
                socket.send(frame.SerializeToString())


@contextmanager
def _open(url: str) -> Iterator[ClientConnection]:
    """The library's own pings find a connection that has died silently."""
    try:
        with connect(url, close_timeout=2) as socket:
            yield socket
    except InvalidURI:
        # The address holds a ticket, so it is not repeated.
        raise ConnectorError(_("The chat gave no WebSocket address.")) from None
    except (WebSocketException, OSError, ImportError) as error:
        raise ConnectorError(_("The WebSocket failed: %(error)s") % {"error": error}) from None


def _whole_event(frame: Any, unfinished: dict[str, dict[int, bytes]]) -> bytes | None:
    headers = _Headers.model_validate({header.key: header.value for header in frame.headers})
    if headers.type != "event":
        return None
    if len(unfinished) > _MOST_UNFINISHED:
        unfinished.clear()
    parts = unfinished.setdefault(headers.message_id, {})
    parts[headers.seq] = frame.payload
    if len(parts) < headers.sum:
        return None
    return b"".join(part for _, part in sorted(unfinished.pop(headers.message_id).items()))


def _answer(event: bytes, listening: Listening, bot: Callable[[], str]) -> bytes:
    try:
        click = _Click.model_validate_json(event)
    except ValidationError:
        # Feishu sends an event again until it gets a 200.
        return json.dumps({"code": 200 if _is_dealt_with(event, listening, bot) else 500}).encode()
    said = listening.on_tap(Tap(click.person, click.reference, click.button, click.reason or ""))
    toast = json.dumps({"toast": {"type": "info", "content": said}})
    return json.dumps({"code": 200, "data": base64.b64encode(toast.encode()).decode()}).encode()


def _is_dealt_with(event: bytes, listening: Listening, bot: Callable[[], str]) -> bool:
    try:
        mention = _Received.model_validate_json(event).mention(bot)
    except ValidationError:
        # Some other event that the app subscribes to.
        return True
    except ConnectorError as error:
        logger.warning("Could not tell whether a message in Feishu is for the bot: %s", error)
        return False
    return mention is None or listening.on_mention(mention)
