"""Keeps the Python of a read connection for a minute, to answer the calls that follow.

Starting one, and an SSH handshake, cost twenty times as much as most readings.
"""

import inspect
import json
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from hashlib import sha256

from aiops.connectors import deadlines
from aiops.connectors.kinds import connection_kind
from aiops.connectors.machines import Streams
from aiops.connectors.models import Connection
from aiops.core.types import JsonObject
from aiops.integrations.hosts.onhost import main
from aiops.jobs import spare_threads

# From its start, so a login that the machine has withdrawn serves no longer than this.
LIFE_SECONDS = 60.0
_PING_SECONDS = 1
_MOST_IDLE = 64
_MAX_OUTPUT_BYTES = 32 * 1024 * 1024
_PROGRAM = json.dumps(f"{inspect.getsource(main)}\nserve()\n")


class Session:
    def __init__(self, connection: Connection, login: bytes) -> None:
        self.login, self.is_usable = login, True
        self._closers = ExitStack()
        start = connection_kind(connection.kind).client
        self._streams: Streams = self._closers.enter_context(start(connection))
        self._unsent, self._loaded = f"{_PROGRAM}\n", set[str]()
        end = threading.Timer(LIFE_SECONDS, self._retire)
        end.daemon = True
        end.start()
        self._closers.callback(end.cancel)

    def call(self, request: JsonObject, modules: Mapping[str, str]) -> bytes:
        """All that was printed. The caller knows a result that was cut off when it sees one."""
        new = {name: source for name, source in modules.items() if name not in self._loaded}
        self._loaded |= new.keys()
        return self._exchange(json.dumps(request | {"new_modules": new}), request["seconds"] + 5)

    def answers(self) -> bool:
        self._exchange("", _PING_SECONDS)
        return self.is_usable

    def close(self) -> None:
        with suppress(OSError, EOFError):
            self._closers.close()

    def _exchange(self, line: str, seconds: float) -> bytes:
        sent, self._unsent, output = f"{self._unsent}{line}\n", "", bytearray()
        limit = deadlines.deadline(seconds, self._streams.descriptor)
        with suppress(OSError, EOFError), limit, spare_threads.waiting(self.login):
            # If Python is missing, the input closes early and the output says why.
            with suppress(OSError):
                self._streams.send(sent.encode())
            while len(output) < _MAX_OUTPUT_BYTES and (chunk := self._streams.receive(65536)):
                output += chunk
                if output.endswith(main.END_OF_ANSWER):
                    return bytes(output.removesuffix(main.END_OF_ANSWER))
        self.is_usable = False
        return bytes(output)

    def _retire(self) -> None:
        with _lock:
            self.is_usable = False
            if self not in _idle:
                return
            _idle.remove(self)
        self.close()


_idle: list[Session] = []
_lock = threading.Lock()


@contextmanager
def session_with(connection: Connection, *, anew: bool = False) -> Iterator[Session]:
    """A write connection logs in for each call, and leaves nothing running."""
    # Asking for the secrets is also what refuses a probe a write connection.
    settings = json.dumps([connection.kind, connection.config, connection.secrets()])
    login = sha256(settings.encode()).digest()
    keep = connection.access == Connection.Access.READ and not anew
    session = (_idle_session(login) if keep else None) or Session(connection, login)
    try:
        yield session
    except BaseException:
        keep = False
        raise
    finally:
        with _lock:
            if keep := keep and session.is_usable and len(_idle) < _MOST_IDLE:
                _idle.append(session)
        if not keep:
            session.close()


def _idle_session(login: bytes) -> Session | None:
    with _lock:
        if (session := next((it for it in _idle if it.login == login), None)) is None:
            return None
        _idle.remove(session)
    if session.answers():
        return session
    session.close()
    return None
