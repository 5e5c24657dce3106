import ssl
from datetime import timedelta
from ipaddress import ip_address
from threading import Event

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from aiops.core import clock
from incidents.catalog.models import Change
from tests.support.probing import make_connection, make_target, observe
from tests.support.webserver import web_server

pytestmark = pytest.mark.django_db


def endpoint(url, config=None, **connection):
    reader = make_connection("web", "http", {"url": url} | connection)
    return make_target("cart", "endpoint", reader, config=config)


def test_an_endpoint_is_seen_up_and_then_down():
    with web_server(lambda _: (200, "fine" * 9000)) as server:
        endpoint(server.url, {"path": "/healthz"})
        up = observe("http").values
        assert (up["status"], up["ok"], len(up["body"])) == (200, True, 4096)
        assert [request.path for request in server.requests] == ["/healthz"]
        assert observe("tcp").values["open"] is True
        assert observe("dns").values["addresses"] == "127.0.0.1"

    assert observe("http").values["status"] == 0
    assert observe("tcp").values["open"] is False


def test_an_endpoint_that_hangs_is_seen_as_not_answering():
    released = Event()
    with web_server(lambda _: released.wait(60) and None) as server:
        endpoint(server.url, timeout="200ms")
        evidence = observe("http")
        released.set()

    assert (evidence.values["ok"], evidence.error) == (False, "")
    assert "did not answer within" in evidence.summary


def test_a_probe_goes_only_where_an_admin_said():
    with (
        web_server(lambda _: (200, "")) as elsewhere,
        web_server(lambda _: (302, "", {"Location": elsewhere.url})) as server,
    ):
        endpoint(server.url, {"path": "/healthz", "other_paths": ["/status"]})

        assert observe("http", path="/status").values["status"] == 302
        for path in ("/shutdown", elsewhere.url, elsewhere.url.replace("http://", "@")):
            assert observe("http", path=path).error
        assert observe("http", target=elsewhere.url).error
        assert observe("http", url=elsewhere.url).error

    assert ([request.path for request in server.requests], elsewhere.requests) == (["/status"], [])


@pytest.mark.parametrize(
    ("days", "known", "problem"), [(30, True, ""), (-2, True, "expired"), (30, False, "signed")]
)
def test_a_certificate_is_read_even_if_it_is_not_trusted(tmp_path, days, known, problem):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=cart")
    start, end = clock.now() - timedelta(days=90), clock.now() + timedelta(days=days)
    address = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, start, end)
    pem = serialization.Encoding.PEM
    public = builder.add_extension(address, False).sign(key, hashes.SHA256()).public_bytes(pem)
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (tmp_path / "pem").write_bytes(private + public)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "pem")

    with web_server(lambda _: (200, ""), tls=tls) as server:
        endpoint(server.url, ca_certificate=public.decode() if known else "")
        values = observe("certificate").values
        assert observe("http").values["ok"] is (not problem)

    assert (round(values["days_left"]), values["trusted"]) == (days, not problem)
    assert problem in values["problem"]


def test_only_a_change_before_the_incident_can_have_caused_it():
    since = clock.now() - timedelta(minutes=10)
    for service, minutes in [("cart", -90), ("cart", -4), ("cart", 3), ("pay", -1)]:
        at = since + timedelta(minutes=minutes)
        Change.objects.create(service=service, at=at, summary="v2", key=f"{service}{minutes}")

    evidence = observe("recent_changes", {"since": since})

    assert evidence.values == {"count": 1, "minutes_before": 4, "kind": "deploy", "count_since": 1}
    assert evidence.component == "cart"
