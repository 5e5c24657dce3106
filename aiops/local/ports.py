import errno
import socket
from http.client import HTTPConnection, HTTPException

from aiops.core.errors import RefusedError

LOOPBACK = "127.0.0.1"


def free_ports(count: int) -> list[int]:
    holders = [socket.create_server((LOOPBACK, 0)) for _ in range(count)]
    ports = [holder.getsockname()[1] for holder in holders]
    for holder in holders:
        holder.close()
    return ports


def fetch(port: int, path: str, method: str = "GET", host: str = LOOPBACK) -> tuple[int, bytes]:
    """The status and body from a server on this machine; the status is 0 if it does not answer."""
    connection = HTTPConnection(host, port, timeout=5)
    try:
        connection.request(method, path)
        response = connection.getresponse()
        return response.status, response.read()
    except (OSError, HTTPException):
        return 0, b""
    finally:
        connection.close()


def listen_address(host: str, port: int) -> str:
    """The IP address for `host`, if `port` is free on it.

    The web server cannot be left to find that out: it would share the port with its own kind.
    """
    try:
        family, _, _, _, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        socket.create_server(address, family=family).close()
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise RefusedError(
                f"Port {port} on {host} is in use. Free it, or choose another with --port."
            ) from error
        raise RefusedError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Check --host and --port."
        ) from error
    return str(address[0])
