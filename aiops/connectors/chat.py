"""What the product needs of a chat app."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from threading import Event
from typing import Protocol

from aiops.connectors.cards import Card, Mention, Reply, Tap
from aiops.connectors.models import Connection


@dataclass(frozen=True)
class Listening:
    on_connected: Callable[[], None]
    # Returns what to tell the person who tapped.
    on_tap: Callable[[Tap], str]
    # Returns whether it is stored. If it is not, the chat is left to deliver it again.
    on_mention: Callable[[Mention], bool]
    stop: Event


class ChatApp(Protocol):
    """Each method raises ConnectorError. `key` is the same for every try of one message."""

    def post(self, chat: str, card: Card, news: str, key: str) -> str:
        """Returns the reference of the new message."""

    def update(self, reference: str, card: Card) -> None: ...

    def reply(self, reference: str, text: str, key: str) -> None: ...

    def answer(self, thread: str, asked: str, reply: Reply, key: str, *, again: bool) -> None:
        """Reply to the message `asked`, unless an earlier try, of which `again` tells, arrived."""

    def listen(self, listening: Listening) -> None:
        """Serve one WebSocket until it is stopped or the other side asks for a new one."""


def chat_app(connection: Connection) -> ChatApp:
    return import_module(f"aiops.connectors.{connection.kind}").App(connection)
