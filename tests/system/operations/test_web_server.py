"""`aiops web`, as the image and the chart start it, with clients that stall."""

import gzip
import secrets
import sys
from urllib.parse import urlencode

import httpx2
import pytest
from django.db import connection

from aiops.accounts.tokens import issue_token
from aiops.api.server import PAGE_THREADS
from aiops.core.roles import SYSTEM, Role
from bench import stalls, storm
from incidents.alerts.ingest import inbox, webhook
from tests.support.alerts import make_source
from tests.support.installation import Installation
from tests.support.servers import running, wait_until

BODY = next(storm.bodies(1, 1))[1]


@pytest.fixture
def site(transactional_db, tmp_path):
    connection.ensure_connection()
    server = connection.connection.info
    found_at = {"host": server.host, "port": server.port, "user": server.user}
    site = Installation(
        tmp_path / "data",
        DATABASE_URL=f"postgresql://:{server.password}@/{server.dbname}?{urlencode(found_at)}",
        AIOPS_SECRET_KEY=secrets.token_hex(32),
    )
    web = [sys.executable, "-m", "aiops", "web", f"--port={site.port}"]
    with running(web, site.log, site.port, env=site.variables):
        wait_until(lambda: site.request("GET", "/healthz"), "the web server")
        yield site


def test_those_who_stall_hold_no_thread_and_all_else_is_served_whole(site):
    source = make_source()
    path, cases = source.webhook_path, stalls.cases(source.webhook_path, source.token)
    for name, case in cases.items():
        with stalls.stalling(site.port, 200 if "download" not in name else 3 * PAGE_THREADS, *case):
            assert stalls.ask(site.port, path, BODY, source.token, patience=25) == 202, name
            assert stalls.ask(site.port, "/healthz", patience=25) == 200, name
    assert inbox.inbox_pending() == len(cases)

    known = {"Authorization": f"Bearer {source.token}"}
    admin = {"Authorization": f"Bearer {issue_token('test', Role.ADMIN, actor=SYSTEM)}"}
    with httpx2.Client(
        base_url=f"http://127.0.0.1:{site.port}", timeout=90, trust_env=False
    ) as web:
        in_chunks = iter([(packed := gzip.compress(BODY))[:10], packed[10:]])
        odd = known | {"Content-Encoding": "gzip", "X-Name": "磁盘".encode()}
        assert web.post(path, content=in_chunks, headers=odd).json() == {"accepted": 1}
        assert web.post(path, content=BODY).status_code == 401
        assert web.get(path).status_code == 405
        assert web.post(f"{path}%E7%A3", content=BODY, headers=known).status_code == 404
        too_large = b" " * (webhook.LARGEST_BODY + 1)
        assert web.post(path, content=too_large, headers=known).status_code == 413

        script = web.get(cases["unread downloads"][0].split()[1].decode())
        assert len(script.content) == int(script.headers["Content-Length"]) > 10**6
        assert "audit_exported" in web.get("/api/v1/audit/export/csv", headers=admin).text
    assert "Traceback" not in site.log.read_text()
