"""An `aiops up` of its own, known only through its commands and its API."""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import httpx2
import yaml

from aiops.local.ports import LOOPBACK, fetch, free_ports
from bench.real.site import ENDS_WITH_US, wait_for

AIOPS = [sys.executable, "-m", "aiops"]
# Seconds in place of minutes, and no memory of the fault before.
SETTINGS = {
    "triage": {
        "group_wait": "3s",
        "group_interval": "3s",
        "settle_time": "1s",
        "flap_window": "1s",
    },
    "lifecycle": {"pullback_window": "1s"},
    "paging": {"chronic_occurrences": 100},
}
# For a model that may take minutes over an answer, and has nobody to ask.
PATIENT = {
    "triage": SETTINGS["triage"] | {"group_wait": "10s", "group_interval": "2h"},
    "lifecycle": SETTINGS["lifecycle"] | {"diagnosis_deadline": "2h"},
    "investigation": {"max_time": "1h", "answer_timeout": "0s"},
    "models": {"call_deadline": "30m", "retries": 0},
}
THINKING = "detected", "triaging", "investigating"


class Installation:
    """It starts in the background; `declare` and `connect` wait for it."""

    def __init__(self, name, model=None):
        """`model` is an address. AIOPS_LLM_MODEL and AIOPS_LLM_API_KEY go with it."""
        self.model = model
        self.name, self._cleanup, self._seen = name, ExitStack(), 0
        self._as_source = None

    def __enter__(self):
        self._folder = Path(tempfile.mkdtemp(prefix=f"aiops-{self.name}-"))
        self._cleanup.callback(shutil.rmtree, self._folder, ignore_errors=True)
        self._folder.chmod(0o755)
        outside = "AIOPS_LLM_", "AIOPS_CHEAP_", "AIOPS_EMBEDDING_", "DATABASE_URL", "REDIS_URL"
        self._env = {key: value for key, value in os.environ.items() if not key.startswith(outside)}
        self._env |= {"AIOPS_DATA_DIR": str(self._folder / "data"), "AIOPS_EMBEDDING_MODEL": "none"}
        if self.model:
            given = {key: it for key, it in os.environ.items() if key.startswith("AIOPS_LLM_")}
            self._env |= {"AIOPS_LLM_MODEL": "relay"} | given | {"AIOPS_LLM_BASE_URL": self.model}
        (self._port,) = free_ports(1)
        with (self._folder / "up.log").open("w") as log:
            self._up = subprocess.Popen(
                [*ENDS_WITH_US, *AIOPS, "up", "--host", LOOPBACK, "--port", str(self._port)],
                env=self._env,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self._cleanup.callback(self._up.wait)
        self._cleanup.callback(self._up.terminate)
        url = f"http://{LOOPBACK}:{self._port}/api/v1/"
        client = httpx2.Client(base_url=url, timeout=30, trust_env=False)
        self._api = self._cleanup.enter_context(client)
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def declare(self, configuration, pager_url):
        """Everything is typed in, and alerts come by webhook."""
        self._prepare(pager_url)
        source = self._aiops("source", "add", "alertmanager", "--kind", "alertmanager")
        self._as_source = {"Authorization": f"Bearer {source}"}
        self._apply(configuration)

    def connect(self, prometheus_url, alertmanager_url, pager_url):
        """`aiops connect` is all that it is told of the estate, and it reads its alerts."""
        self._prepare(pager_url)
        self._aiops("connect", prometheus_url, "--alertmanager", alertmanager_url)

    def as_admin(self):
        """A function that gets a path of the API, or posts a body to it."""
        token = self._aiops("token", "add", "admin", "--role", "admin")

        def ask(path, body=None):
            method, headers = "POST" if body else "GET", {"Authorization": f"Bearer {token}"}
            reply = self._api.request(method, path, json=body, headers=headers)
            if reply.is_error:
                raise RuntimeError(f"{path} answered {reply.status_code}: {reply.text}")
            return reply.json() if reply.content else None

        return ask

    def services(self):
        rows = self._get("services", page_size=1000)["results"]
        return {row["name"]: (row["technology"], row["hosts"]) for row in rows}

    def _prepare(self, pager_url):
        wait_for(self._is_ready, f"the installation {self.name}", seconds=600)
        token = self._aiops("token", "add", "bench", "--role", "responder")
        self._api.headers["Authorization"] = f"Bearer {token}"
        secrets = {"url": pager_url, "signing_secret": "nobody-checks-this-signature"}
        level = {"channels": ["pager"]}
        paging = {
            "channels": [{"name": "pager", "kind": "webhook", "secrets": secrets}],
            "routes": [{"name": "fallback", "min_severity": "warning", "levels": [level]}],
        }
        self._apply(paging | {"settings": SETTINGS | PATIENT if self.model else SETTINGS})

    def _apply(self, configuration):
        file = self._folder / "site.yaml"
        file.write_text(yaml.safe_dump(configuration))
        self._aiops("apply", str(file))

    def _is_ready(self):
        if self._up.poll() is not None:
            raise RuntimeError(f"aiops up ended:\n{(self._folder / 'up.log').read_text()[-2000:]}")
        return fetch(self._port, "/readyz")[0] == 200

    def _aiops(self, *arguments):
        argv, quiet = [*AIOPS, *arguments], {"stdin": subprocess.DEVNULL, "capture_output": True}
        done = subprocess.run(argv, env=self._env, text=True, **quiet)
        if done.returncode:
            raise RuntimeError(f"aiops {arguments[0]} failed: {done.stderr or done.stdout}")
        return done.stdout.splitlines()[-1]

    def _get(self, path, **params):
        return self._api.get(path, params=params).raise_for_status().json()

    def notify(self, group):
        if self._as_source:
            reply = self._api.post("ingest/alertmanager", json=group, headers=self._as_source)
            reply.raise_for_status()

    def incidents(self):
        """Those since `clear`, but for any that were merged into another."""
        listed = self._get("incidents", page_size=30)["results"]
        return [
            row for row in reversed(listed) if row["id"] > self._seen and not row["merged_into"]
        ]

    def has_concluded(self):
        incidents = self.incidents()
        return bool(incidents) and not any(row["status"] in THINKING for row in incidents)

    def report(self):
        return [
            self._get(f"incidents/{row['id']}")
            | {"alerts": self._get("alerts", incident=row["id"])["results"]}
            for row in self.incidents()
        ]

    def agent_calls(self):
        """The rounds of the agent since `clear`, without the requests that plan a fix."""
        return [
            call
            for row in self.incidents()
            for call in self._get(f"incidents/{row['id']}/exchanges")["results"]
            if call["purpose"].endswith("hypotheses")
        ]

    def clear(self):
        """Waits until the last fault's incidents have closed, so that the next gets its own."""
        try:
            wait_for(lambda: not self._open(), "incidents to close", seconds=10)
        except TimeoutError:
            for row in self._open():
                # It may have closed by itself meanwhile, so the wait below is what checks this.
                self._api.post(f"incidents/{row['id']}/resolve", json={})
            wait_for(lambda: not self._open(), f"the incidents of {self.name} to be resolved")
        self._seen = max(
            [0, *(row["id"] for row in self._get("incidents", page_size=1)["results"])]
        )

    def _open(self):
        return self._get("incidents", status="open")["results"]
