"""Measures how long a good post waits while other clients stall.

    python -m bench.stalls [--connections 200]

It starts what `aiops up` starts, in a temporary folder. Each line has the slowest of 20 posts,
each on a new connection, and of 5 loads of the login page.
"""

import argparse
import socket
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

from aiops.local.ports import LOOPBACK, free_ports
from aiops.local.stack import running_stack
from bench import storm

TRICKLE_SECONDS = 0.2


def cases(webhook, token):
    """By name: what each connection sends at once, and what it then keeps adding."""

    def post(path, *headers, size="Content-Length: 100000", kind="application/json"):
        lines = [f"POST {path} HTTP/1.1", f"Host: {LOOPBACK}", f"Content-Type: {kind}", size]
        return "\r\n".join([*lines, *headers, "", ""]).encode()

    known, form = f"Authorization: Bearer {token}", "application/x-www-form-urlencoded"
    script = "/static/drf_spectacular_sidecar/swagger-ui-dist/swagger-ui-bundle.js"
    return {
        "no token, no body": (post(webhook), b""),
        "a good token, no body": (post(webhook, known), b""),
        "a trickled body": (post(webhook, known), b" "),
        "trickled chunks": (post(webhook, known, size="Transfer-Encoding: chunked"), b"1\r\n \r\n"),
        "trickled headers": (f"POST {webhook} HTTP/1.1\r\nX-Slow: ".encode(), b"a"),
        "nothing at all": (b"", b""),
        "the login form": (post("/login/", f"Cookie: csrftoken={'a' * 32}", kind=form), b"a"),
        "the API": (post("/api/v1/silences", known), b""),
        "unread downloads": (f"GET {script} HTTP/1.1\r\nHost: {LOOPBACK}\r\n\r\n".encode(), b""),
    }


@contextmanager
def stalling(port, connections, first, trickle):
    over = threading.Event()

    def keep_trickling():
        while trickle and not over.wait(TRICKLE_SECONDS):
            for link in links:
                with suppress(OSError):
                    link.send(trickle)

    with ExitStack() as held:
        links = [held.enter_context(socket.socket()) for _ in range(connections)]
        for link in links:
            link.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            link.connect((LOOPBACK, port))
            link.sendall(first)
        thread = threading.Thread(target=keep_trickling)
        thread.start()
        held.callback(thread.join)
        held.callback(over.set)
        yield links


def ask(port, path, body=None, token="", patience=20):
    """The status, on a new connection."""
    connection = HTTPConnection(LOOPBACK, port, timeout=patience)
    try:
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        connection.request("POST" if body else "GET", path, body, headers)
        return connection.getresponse().status
    finally:
        connection.close()


def slowest(times, expected, *request):
    def seconds():
        began = time.perf_counter()
        assert ask(*request) == expected
        return time.perf_counter() - began

    return max(seconds() for _ in range(times))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--connections", type=int, default=200)
    connections, port = parser.parse_args().connections, free_ports(1)[0]
    with (
        tempfile.TemporaryDirectory() as folder,
        running_stack(Path(folder) / "data", LOOPBACK, port, given={}) as stack,
    ):
        add = "aiops", "source", "add", "bench", "--kind=alertmanager"
        token = stack.run(*add, capture_output=True, check=True).stdout.split()[-1]
        webhook, (_, body) = "/api/v1/ingest/bench", next(storm.bodies(1, 1))
        ask(port, webhook, body, token), ask(port, "/login/")
        for name, case in cases(webhook, token).items():
            with stalling(port, connections, *case):
                time.sleep(0.5)
                post = slowest(20, 202, port, webhook, body, token)
                page = slowest(5, 200, port, "/login/")
            print(
                f"{connections} stalled, {name}: a post in {post * 1000:.0f} ms "
                f"(target: under 1,000), a page in {page * 1000:.0f} ms"
            )


if __name__ == "__main__":
    main()
