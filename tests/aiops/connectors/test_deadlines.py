"""Each of these servers goes on for ever, so a call that ends at all has kept its deadline."""

import socket
import struct
import threading

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from aiops.connectors import deadlines, embeddings, health, llm, sending
from aiops.connectors.errors import ConnectorError, TooSlowError, UnreachableError
from aiops.connectors.http import HttpClient
from aiops.sso import session
from tests.support.bad_servers import trickling
from tests.support.probing import make_connection
from tests.support.webserver import web_server

pytestmark = pytest.mark.django_db

SHORT = {"timeout": "200ms"}
HEADERS = b"HTTP/1.1 200 OK\r\nX-Padding: "
BODY = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n\r\n"
TLS_RECORD = b"\x16\x03\x03\x3f\xff"
HOST_KEY = (
    Ed25519PrivateKey.generate()
    .public_key()
    .public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH)
    .decode()
)
# A login that succeeds, and then the start of a long message.
POSTGRES_LOGIN = b"R" + struct.pack("!ii", 8, 0) + b"Z" + struct.pack("!i", 5) + b"I"
OVER_SOCKETS = {
    "redis": ({"tls": "none"}, b"+"),
    "memcached": ({}, b"STAT "),
    "mysql": ({"tls": "none", "username": "me"}, b"\xff\xff\x0f\x00"),
    "postgresql": ({"tls": "none", "username": "me"}, POSTGRES_LOGIN + b"T\x00\x0f\xff\xff"),
    "ssh": ({"username": "me", "host_key": HOST_KEY}, b"SSH-2.0-"),
}


def verdict(kind, config, secrets=None):
    tried = health.try_connection(make_connection("slow", kind, SHORT | config, secrets))
    assert tried.ok is False
    return tried.message


def says_too_slow(message):
    return any(words in message for words in ("timed out", "Timeout", "did not answer", "in time"))


@pytest.fixture
def hung_resolver(monkeypatch):
    over, real = threading.Event(), socket.getaddrinfo

    def look_up(host, *args, **options):
        if host not in ("slow.test", b"slow.test"):
            return real(host, *args, **options)
        over.wait()
        raise socket.gaierror

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    yield "slow.test"
    over.set()


@pytest.mark.parametrize("kind", ["prometheus", "kubernetes", "mcp"])
@pytest.mark.parametrize(
    ("scheme", "start"), [("http", HEADERS), ("http", BODY), ("https", TLS_RECORD)]
)
def test_headers_a_body_or_a_handshake_that_trickle_are_given_up(kind, scheme, start):
    with trickling(start) as port:
        tools = {"tools": ["look"]} if kind == "mcp" else {}
        assert says_too_slow(verdict(kind, {"url": f"{scheme}://127.0.0.1:{port}"} | tools))


@pytest.mark.parametrize("kind", OVER_SOCKETS)
def test_a_server_that_trickles_its_own_protocol_is_given_up(kind):
    config, start = OVER_SOCKETS[kind]
    secrets = {"password": "hunter22"} if kind == "ssh" else None
    with trickling(start, waits=kind != "mysql") as port:
        assert says_too_slow(verdict(kind, config | {"host": "127.0.0.1", "port": port}, secrets))


@pytest.mark.parametrize("kind", [*OVER_SOCKETS, "prometheus", "kubernetes", "mcp"])
def test_a_name_lookup_that_hangs_is_given_up(kind, hung_resolver):
    config = {"url": f"http://{hung_resolver}"} | ({"tools": ["look"]} if kind == "mcp" else {})
    if kind in OVER_SOCKETS:
        config = OVER_SOCKETS[kind][0] | {"host": hung_resolver}

    assert says_too_slow(verdict(kind, config, {"password": "hunter22"} if kind == "ssh" else None))


@pytest.mark.parametrize("start", [HEADERS, BODY])
def test_pages_models_and_logins_keep_their_deadlines(start, monkeypatch):
    monkeypatch.setattr(sending, "TIMEOUT_SECONDS", 0.1)
    monkeypatch.setattr(embeddings, "REMOTE_SECONDS", 0.1)
    monkeypatch.setattr(session, "SECONDS", 0.1)
    with trickling(start) as port:
        url = f"http://127.0.0.1:{port}"
        model = {"base_url": url, "model": "any"}
        with pytest.raises(ConnectorError, match="timed out"):
            sending.send("POST", url)
        with pytest.raises(ConnectorError, match="timed out"):
            embeddings.Embedder(embeddings.Config(**model), embeddings.Secrets()).embed(["a"])
        with pytest.raises(llm.ModelError, match="did not answer"):
            to = llm.Endpoint(llm.Config(**model), llm.Secrets())
            llm.complete(to, {"model": "any", "messages": []}, 0.1)
        with pytest.raises(TimeoutError), session.Session() as provider:
            provider.get(url)


def test_only_a_request_that_was_never_sent_is_said_to_have_changed_nothing():
    for scheme, start, error in (
        ("https", TLS_RECORD, UnreachableError),
        ("http", HEADERS, TooSlowError),
    ):
        with trickling(start) as port, pytest.raises(error):
            config = SHORT | {"url": f"{scheme}://127.0.0.1:{port}"}
            HttpClient(make_connection(scheme, "http", config)).request("POST", "")


def test_connections_share_a_client_but_no_cookie_and_no_credential():
    with web_server(lambda _: (200, "", {"Set-Cookie": "session=1"})) as server:
        for name, secrets in ("one", {"token": "first-token"}), ("two", {}):
            connection = make_connection(name, "http", {"url": server.url}, secrets)
            HttpClient(connection).request("GET", "")

    assert not {"Cookie", "Authorization"} & set(server.requests[1].headers)


def test_a_librarys_own_failure_after_the_deadline_is_a_time_out(monkeypatch):
    monkeypatch.setattr(threading.Timer, "run", lambda _: None)

    with socket.socket() as link:
        with pytest.raises(TimeoutError), deadlines.deadline(0, link.fileno()):
            raise EOFError
        with pytest.raises(EOFError), deadlines.deadline(600, link.fileno()):
            raise EOFError
