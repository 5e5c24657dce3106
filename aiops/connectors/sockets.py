"""The outbound WebSocket over which a chat delivers taps."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.utils.translation import gettext as _
from websockets.exceptions import InvalidURI, WebSocketException
from websockets.sync.client import ClientConnection, connect

from aiops.connectors.errors import ConnectorError


@contextmanager
def open_socket(url: str) -> Iterator[ClientConnection]:
    """The library's own pings find a connection that has died silently."""
    try:
        with connect(url, close_timeout=2) as socket:
            yield socket
    except InvalidURI:
        # The address holds a ticket, so it is not repeated.
        raise ConnectorError(_("The chat gave no WebSocket address.")) from None
    except (WebSocketException, OSError, ImportError) as error:
        raise ConnectorError(_("The WebSocket failed: %(error)s") % {"error": error}) from None


def receive(socket: ClientConnection) -> bytes | None:
    """The next message, or None after a moment, so that the caller can see to other things."""
    try:
        return socket.recv(timeout=0.5, decode=False)
    except TimeoutError:
        return None
