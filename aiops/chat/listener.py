"""Keeps a WebSocket open for each Feishu and Slack connection, as they are added and changed."""

import logging
import threading

from django import db
from django.utils.translation import gettext as _
from pydantic import ValidationError

from aiops.chat.mentions import take_mention
from aiops.chat.taps import answer_tap
from aiops.connectors.cards import Mention, Tap
from aiops.connectors.chat import Listening, chat_app
from aiops.connectors.errors import ConnectorError
from aiops.connectors.guard import guarded
from aiops.connectors.models import Connection
from aiops.core import clock
from aiops.core.errors import describe
from aiops.core.language import recorded
from aiops.core.redaction import redact
from incidents.notify.models import CHAT_KINDS

logger = logging.getLogger(__name__)

POLL_SECONDS = 2.0
FIRST_RETRY_SECONDS = 1.0
_LONGEST_RETRY_SECONDS = 60


class _Line(threading.Thread):
    """One connection's socket, opened again whenever it ends."""

    def __init__(self, connection: Connection) -> None:
        super().__init__(name=f"chat {connection}", daemon=True)
        self.connection, self.stop = connection, threading.Event()
        self._pause = FIRST_RETRY_SECONDS

    def serves(self, connection: Connection | None) -> bool:
        return connection is not None and _login(connection) == _login(self.connection)

    def run(self) -> None:
        while not self.stop.is_set():
            self._listen()
            self.stop.wait(self._pause)
            self._pause = min(2 * self._pause, _LONGEST_RETRY_SECONDS)

    def _listen(self) -> None:
        with guarded(read_only=False) as guard:
            try:
                chat_app(self.connection).listen(
                    Listening(self._connected, self._tapped, self._mentioned, self.stop)
                )
            except ValidationError as error:
                self._failed(describe(error))
            except (ConnectorError, ValueError) as error:
                self._failed(guard.scrub(str(error)))

    def _failed(self, problem: str) -> None:
        logger.warning("Taps from %s do not arrive. %s", self.connection, problem)
        self._note(redact(recorded("Taps do not arrive. %(problem)s", problem=problem)))

    def _connected(self) -> None:
        self._pause = FIRST_RETRY_SECONDS
        self._note("")

    def _tapped(self, tap: Tap) -> str:
        try:
            return answer_tap(self.connection, tap)
        except Exception:
            # One tap must not end the line, and the person must not think that it counted.
            logger.exception("A tap from %s failed.", self.connection)
            return _("That did not work. Try again, or open the incident.")
        finally:
            db.connection.close()

    def _mentioned(self, mention: Mention) -> bool:
        try:
            take_mention(self.connection, mention)
        except Exception:
            logger.exception("A question from %s was not stored.", self.connection)
            return False
        finally:
            db.connection.close()
        return True

    def _note(self, error: str) -> None:
        try:
            stored = Connection.objects.filter(pk=self.connection.pk)
            stored.update(checked_at=clock.now(), last_error=error)
        except db.Error:
            logger.warning("Could not store the state of %s.", self.connection)
        finally:
            db.connection.close()


def run_listener(stop: threading.Event) -> None:
    lines: dict[int, _Line] = {}
    try:
        while not stop.is_set():
            try:
                _follow_connections(lines)
            except db.Error as error:
                logger.warning("The chat listener cannot reach the database: %s", error)
                db.connection.close()
            stop.wait(POLL_SECONDS)
    finally:
        for line in lines.values():
            line.stop.set()
        for line in lines.values():
            line.join(5)
        db.connection.close()


def _follow_connections(lines: dict[int, _Line]) -> None:
    wanted = Connection.objects.filter(kind__in=CHAT_KINDS).in_bulk()
    for pk, line in list(lines.items()):
        if not (line.is_alive() and line.serves(wanted.get(pk))):
            lines.pop(pk).stop.set()
    for pk in wanted.keys() - lines.keys():
        lines[pk] = _Line(wanted[pk])
        lines[pk].start()


def _login(connection: Connection) -> tuple[object, ...]:
    return connection.name, connection.config, connection.encrypted_secrets
