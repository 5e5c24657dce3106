"""`aiops web` in production mode, behind a real nginx with the shipped configuration."""

import re
import secrets
import ssl
import subprocess
import sys
from contextlib import ExitStack
from urllib.parse import urlencode

import httpx2
import pytest
from axes.models import AccessAttempt
from django.db import connection

from aiops.local import programs
from tests.support.installation import Installation
from tests.support.paths import ROOT
from tests.support.servers import free_port, running, wait_until
from tests.support.sites import aiops

NGINX = """
daemon off; master_process off; user root root; pid nginx.pid; error_log stderr; events {}
http {
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .;
    scgi_temp_path .; include aiops.conf;
}
"""


def nginx(folder, port, web_port):
    prefix = programs.install("nginx", ["nginx"])
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    request += " -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out certificate.pem"
    subprocess.run([prefix / "bin" / "openssl", *request.split()], cwd=folder, check=True)
    site = (ROOT / "deploy" / "nginx.conf").read_text().replace("/etc/ssl/aiops", str(folder))
    site = site.replace(":8000", f":{web_port}").replace("listen 443", f"listen 127.0.0.1:{port}")
    (folder / "aiops.conf").write_text(site)
    (folder / "nginx.conf").write_text(NGINX)
    argv = [prefix / "sbin" / "nginx", "-e", "stderr", "-p", folder, "-c", folder / "nginx.conf"]
    return running(argv, folder / "nginx.log", port)


@pytest.fixture
def site(transactional_db, tmp_path):
    connection.ensure_connection()
    port, server = free_port(), connection.connection.info
    found_at = {"host": server.host, "port": server.port, "user": server.user}
    site = Installation(
        tmp_path / "data",
        DATABASE_URL=f"postgresql://:{server.password}@/{server.dbname}?{urlencode(found_at)}",
        AIOPS_SECRET_KEY=secrets.token_hex(32),
        AIOPS_PUBLIC_URL=f"https://aiops.example.com:{port}",
    )
    web = [sys.executable, "-m", "aiops", "web", f"--port={site.port}"]
    with ExitStack() as held:
        held.enter_context(running(web, site.log, site.port, env=site.variables))
        held.enter_context(nginx(tmp_path, port, site.port))
        wait_until(lambda: site.request("GET", "/healthz"), "the web server")

        def visitor(address):
            trust = ssl.create_default_context(cafile=tmp_path / "certificate.pem")
            client = httpx2.Client(
                base_url=f"https://127.0.0.1:{port}",
                headers={"Host": f"aiops.example.com:{port}", "X-Forwarded-For": "192.0.2.1"},
                transport=httpx2.HTTPTransport(verify=trust, local_address=address),
                timeout=60,
                trust_env=False,
            )
            return held.enter_context(client)

        site.visitor = visitor
        yield site


def log_in(client, password):
    page = client.get("/login/").text
    token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', page)[1]
    form = {"username": "root", "password": password, "csrfmiddlewaretoken": token}
    origin = f"https://{client.headers['Host']}"
    return client.post("/login/", data=form, headers={"Origin": origin})


def test_production_mode_behind_a_tls_proxy(site, settings):
    checked = site.python(ROOT / "manage.py", "check", "--deploy", "--fail-level=WARNING")
    assert checked.returncode == 0, checked.stderr

    # A kubelet and Prometheus call the pod's own address, without TLS.
    token = aiops("token", "add", "prometheus", "--role=viewer").split()[-1]
    headers = {"Host": "10.1.2.3:8000", "Authorization": f"Bearer {token}"}
    with httpx2.Client(base_url=site.url, headers=headers, trust_env=False, timeout=60) as direct:
        statuses = [direct.get(p).status_code for p in ("/healthz", "/readyz", "/metrics", "/")]
    assert statuses == [200, 200, 200, 301]
    assert site.request("GET", "/metrics").status_code == 401
    assert site.request("GET", "/").headers["Location"].startswith("https://aiops.example.com")
    assert site.request("GET", "/api/v1/incidents", token).status_code == 200

    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.PBKDF2PasswordHasher"]
    password = aiops("admin", "root").split()[-1]
    stranger, engineer = site.visitor("127.0.0.2"), site.visitor("127.0.0.3")
    assert log_in(stranger, "wrong").status_code == 200
    assert AccessAttempt.objects.get().ip_address == "127.0.0.2"
    AccessAttempt.objects.update(failures_since_start=settings.AXES_FAILURE_LIMIT)
    assert log_in(stranger, password).status_code == 429
    welcome = log_in(engineer, password)
    assert welcome.status_code == 302
    assert all("Secure" in cookie for cookie in welcome.headers.get_list("Set-Cookie"))
    headers = engineer.get("/admin/").raise_for_status().headers
    assert headers["Strict-Transport-Security"] == "max-age=31536000"
