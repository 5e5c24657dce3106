"""Servers that answer, but not in time."""

import socket
import threading
from contextlib import contextmanager, suppress


@contextmanager
def trickling(start=b"", drip=b"x", waits=True):
    """Yield the port of a server that sends `start`, and then `drip` for ever.

    Unless it `waits`, it speaks before its client does.
    """
    stop = threading.Event()

    def trickle(link):
        with link, suppress(OSError):
            if waits:
                link.recv(65536)
            link.sendall(start)
            while not stop.wait(0.01):
                link.sendall(drip)

    def accept():
        with suppress(OSError):
            while True:
                threading.Thread(target=trickle, args=[server.accept()[0]], daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=accept, daemon=True).start()
        try:
            yield server.getsockname()[1]
        finally:
            stop.set()
            server.shutdown(socket.SHUT_RDWR)
