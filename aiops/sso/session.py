"""The `requests` session by which allauth talks to the provider, with a deadline on each call."""

from functools import cache
from typing import Any

import requests
from requests.adapters import HTTPAdapter

from aiops.connectors import deadlines

SECONDS = 5


class Session(requests.Session):
    def __init__(self) -> None:
        super().__init__()
        # Only a new socket is watched.
        self.headers["Connection"] = "close"
        for scheme in "http://", "https://":
            self.mount(scheme, _Adapter())

    def request(self, *args: Any, **options: Any) -> requests.Response:
        with deadlines.deadline(SECONDS):
            return super().request(*args, **options)


class _Adapter(HTTPAdapter):
    def get_connection_with_tls_context(self, *args: Any, **options: Any) -> Any:
        pool: Any = super().get_connection_with_tls_context(*args, **options)
        pool.ConnectionCls = _watched(type(pool).ConnectionCls)
        return pool


@cache
def _watched(connection_class: type) -> type:
    def new_socket(self: Any) -> Any:
        return deadlines.connect_watched(self.host, self.port)

    return type(connection_class.__name__, (connection_class,), {"_new_conn": new_socket})
