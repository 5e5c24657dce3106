"""An address that a real blackbox exporter probes becomes a target once an admin accepts it."""

import ssl
from contextlib import ExitStack

import pytest
import yaml

from aiops.core.roles import Role
from bench.real.certificates import Authority
from incidents.catalog.models import Target
from tests.support.console import ApiClient, logged_in
from tests.support.exporters import exposing
from tests.support.people import make_user
from tests.support.probing import observe
from tests.support.prometheus import query, running_prometheus
from tests.support.servers import free_port, running, system_program, wait_until
from tests.support.sites import aiops
from tests.support.webserver import web_server


@pytest.fixture
def probed(db, tmp_path):
    """The shop's TLS server, and the authority behind it. The probe asks it for the shop."""
    authority, tls, port = Authority(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), free_port()
    (tmp_path / "server.pem").write_text(authority.issue("shop.test", "127.0.0.1"))
    tls.load_cert_chain(tmp_path / "server.pem")
    (tmp_path / "b.yml").write_text(yaml.safe_dump({"modules": {"http_2xx": {"prober": "tcp"}}}))
    program = system_program("prometheus-blackbox-exporter", package="prometheus-blackbox-exporter")
    argv = [program, f"--config.file={tmp_path}/b.yml", f"--web.listen-address=127.0.0.1:{port}"]
    with ExitStack() as stack:
        server = stack.enter_context(web_server(lambda _: (200, ""), tls=tls))
        app = stack.enter_context(exposing("orders_total 1\n"))
        stack.enter_context(running(argv, tmp_path / "log", port))
        probe = {"__metrics_path__": "/probe", "__param_target": app.address, "service": "shop"}
        urls = f"{server.url}/healthz", f"{server.url}/healthz?key=hunter2"
        jobs = {
            "shop": [(app.address, {"instance": "app1:8000"})],
            "blackbox": [(f"127.0.0.1:{port}", probe | {"instance": url}) for url in urls],
        }
        prometheus = stack.enter_context(running_prometheus(tmp_path / "p", jobs, interval="1s"))
        wait_until(lambda: len(query(prometheus, "probe_success or orders_total")) == 3, "scrapes")
        aiops("connect", prometheus)
        yield server, authority


def test_a_probed_address_is_offered_and_saved_only_if_its_certificate_is_trusted(probed):
    (server, authority), api = probed, ApiClient()
    console, url = logged_in(make_user("root", Role.ADMIN)), f"{server.url}/healthz"

    def steps():
        (row,) = api.get("/api/v1/coverage").json()["services"]
        return [it for it in row["steps"] if it["kind"] == "add_endpoint"]

    (step,) = steps()
    form = f"/services/{step['service']}/endpoint/"
    assert (step["url"], server.requests) == (url, [])
    assert url in console.get(form, {"url": url}).text

    trusted = {"ca_certificate": authority.pem}
    assert "No probe of shop" in console.post(form, trusted | {"url": f"{url}?key=hunter2"}).text
    assert "certificate verify failed" in console.post(form, {"url": url}).text
    assert not Target.objects.exists()

    assert console.post(form, trusted | {"url": url}).status_code == 302
    assert observe("certificate", target=Target.objects.get().name).values["trusted"]
    assert steps() == []
