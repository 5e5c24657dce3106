"""`aiops up` with a source, a token and a phone, as the cases use it."""

import json
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx2
import psutil
import psycopg

from aiops.local import postgres
from tests.support.installation import PATIENCE, Installation
from tests.support.servers import wait_until
from tests.support.webserver import web_server

PASSWORD = "for-the-benchmark"


class Site(Installation):
    def __init__(self, folder, phone):
        super().__init__(folder, AIOPS_ADMIN_PASSWORD=PASSWORD, AIOPS_EMBEDDING_MODEL="none")
        self.phone, self.sources = phone, {}
        self.web = httpx2.Client(base_url=self.url, timeout=60, trust_env=False)

    def set_up(self):
        self.start()
        secrets = {"url": self.phone.url, "signing_secret": PASSWORD}
        self.apply(
            sources=[{"name": "plain", "kind": "prometheus"}],
            channels=[{"name": "phone", "kind": "webhook", "secrets": secrets}],
            routes=[{"name": "fallback", "levels": [{"channels": ["phone"]}]}],
            settings={"triage": {"group_wait": "0s"}},
        )

    def apply(self, **sections):
        path = self.folder.with_suffix(".yaml")
        path.write_text(json.dumps(sections))
        done = self.aiops("apply", path)
        assert done.returncode == 0, done.stderr
        for line in done.stdout.splitlines():
            if line.startswith("The token of source"):
                self.sources[line.split()[4].rstrip(",")] = line.split()[-1]

    def add_prometheus(self, name, url):
        """With a source of that name, whose incidents read it."""
        self.apply(
            connections=[{"name": name, "kind": "prometheus", "config": {"url": url}}],
            sources=[{"name": name, "kind": "prometheus", "prometheus": name}],
        )

    def send(self, source, *services):
        labels = {"alertname": "HighErrorRate", "severity": "warning"}
        alerts = [
            {"labels": labels | {"service": it}, "endsAt": "2999-01-01T00:00:00Z"}
            for it in services
        ]
        headers = {"Authorization": f"Bearer {self.sources[source]}"}
        return self.web.post(f"/api/v1/ingest/{source}", json=alerts, headers=headers)

    def rows(self, query, *values):
        with psycopg.connect(postgres.url(self.folder / "postgres")) as database:
            return database.execute(query, values).fetchall()

    def investigate(self, source, *services):
        """Seconds until all of these incidents have been investigated."""
        began = time.monotonic()
        assert self.send(source, *services).is_success
        self.wait_for_investigations(*services)
        return time.monotonic() - began

    def wait_for_investigations(self, *services):
        query = "SELECT FROM incidents_incident WHERE service = ANY(%s) AND status = 'escalated'"
        wait_until(
            lambda: len(self.rows(query, list(services))) == len(services),
            "the investigations",
            PATIENCE,
            pause=0.1,
        )

    def incident_of(self, service):
        return self.rows("SELECT id FROM incidents_incident WHERE service = %s", service)[0][0]

    def part(self, name):
        """With its children."""
        leader = json.loads((self.folder / "run" / f"{name}.process").read_text())[0]
        return [psutil.Process(leader), *psutil.Process(leader).children(recursive=True)]

    def log_in(self):
        self.web.get("/login/")
        form = {"username": "admin", "password": PASSWORD}
        self.web.post("/login/", data=form | {"csrfmiddlewaretoken": self.web.cookies["csrftoken"]})


@contextmanager
def running_site(folder: Path, disk_megabytes=0):
    """With `disk_megabytes`, on a file system of its own, which takes root."""
    with ExitStack() as held:
        if disk_megabytes:
            mount = ["mount", "-t", "tmpfs", "-o", f"size={disk_megabytes}m", "aiops", folder]
            subprocess.run(mount, check=True)
            held.callback(subprocess.run, ["umount", "--lazy", folder], check=True)
        site = Site(folder / "data", held.enter_context(web_server(lambda _: (202, {}))))
        held.callback(lambda: site.process and site.stop())
        held.enter_context(site.web)
        site.set_up()
        yield site
