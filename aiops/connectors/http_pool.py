"""HTTP clients that are made once, and whose every step keeps to the current deadline."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any

import httpcore2
import httpx2
from httpcore2._backends.sync import SyncStream

from aiops.connectors import deadlines

_WRITE_BYTES = 16 * 1024


@lru_cache(maxsize=64)
def shared_client(verify: ssl.SSLContext, keep_alive: bool) -> httpx2.Client:
    """It has no address and no credentials of its own, so all connections can use it."""
    return new_client(verify=verify, trust_env=False, keep_alive=keep_alive)


def new_client(*, keep_alive: bool = True, **options: Any) -> httpx2.Client:
    # With a limit on connections, hung servers would keep the others waiting for one.
    limits = httpx2.Limits(max_connections=None, max_keepalive_connections=32 if keep_alive else 0)
    no_cookies = CookieJar(DefaultCookiePolicy(allowed_domains=[]))
    return keeping_deadlines(httpx2.Client(limits=limits, cookies=no_cookies, **options))


def keeping_deadlines(client: httpx2.Client) -> httpx2.Client:
    # httpx has no public way to httpcore's `network_backend`. The mounts are its proxies.
    for transport in client._transport, *client._mounts.values():
        if isinstance(transport, httpx2.HTTPTransport):
            transport._pool._network_backend = _Network()
    return client


class _Network(httpcore2.NetworkBackend):
    def connect_tcp(self, host: str, port: int, *_: Any, **__: Any) -> httpcore2.NetworkStream:
        with _timing_out_as(httpcore2.ConnectTimeout):
            try:
                return _Stream(SyncStream(deadlines.connect(host, port)))
            except TimeoutError:
                raise
            except OSError as error:
                raise httpcore2.ConnectError(error) from error


class _Stream(httpcore2.NetworkStream):
    def __init__(self, stream: httpcore2.NetworkStream) -> None:
        self._stream = stream

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        with _timing_out_as(httpcore2.ReadTimeout):
            return self._stream.read(max_bytes, deadlines.remaining(timeout))

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        with _timing_out_as(httpcore2.WriteTimeout):
            for at in range(0, len(buffer), _WRITE_BYTES):
                self._stream.write(buffer[at : at + _WRITE_BYTES], deadlines.remaining(timeout))

    def start_tls(
        self,
        ssl_context: ssl.SSLContext,
        server_hostname: str | None = None,
        timeout: float | None = None,
    ) -> httpcore2.NetworkStream:
        with _timing_out_as(httpcore2.ConnectTimeout):
            left = deadlines.remaining(timeout)
            return _Stream(self._stream.start_tls(ssl_context, server_hostname, left))

    def close(self) -> None:
        self._stream.close()

    def get_extra_info(self, info: str) -> Any:
        return self._stream.get_extra_info(info)


@contextmanager
def _timing_out_as(kind: type[httpcore2.TimeoutException]) -> Iterator[None]:
    try:
        yield
    except TimeoutError as error:
        raise kind(error) from error
