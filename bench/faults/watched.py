"""The estate as a site has it: scraped by a real Prometheus, and with people who take turns."""

import json
import time
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

from aiops.local.ports import LOOPBACK
from bench.estate import Estate, has_runbook, incident_of
from tests.support.prometheus import running_prometheus

PEOPLE = ["ada", "bo", "cy"]
SHIFT_SECONDS = 60
# Only the services around the latest that broke are scraped, so discovery always has news.
_BEHIND, _AHEAD = 25, 10


@dataclass(frozen=True)
class Ring:
    incident: int
    person: str
    # In seconds since the epoch.
    at: float


def on_call_between(start, end):
    """The rotation began with the epoch."""
    turns = range(int(start // SHIFT_SECONDS), int(end // SHIFT_SECONDS) + 1)
    return {PEOPLE[turn % len(PEOPLE)] for turn in turns}


class WatchedEstate(Estate):
    def __init__(self, services):
        super().__init__(services)
        self.rings = []

    def scraped(self):
        return self.services[max(0, len(self.broken) - _BEHIND) : len(self.broken) + _AHEAD]

    def get(self, path):
        if path == "/targets":
            address = f"{LOOPBACK}:{self.server_port}"
            labels = (
                {"job": it, "instance": it, "__metrics_path__": f"/metrics/{it}"}
                for it in self.scraped()
            )
            targets = [{"targets": [address], "labels": it} for it in labels]
            return 200, json.dumps(targets).encode(), "application/json"
        if service := path.partition("/metrics/")[2]:
            # One that no runbook fixes is down, which the look can find.
            down = service in self.broken and not has_runbook(service)
            return 503 if down else 200, b"process_open_fds 9\n", "text/plain; version=0.0.4"
        return super().get(path)

    def post(self, path, body, caller):
        if not (person := path.partition("/people/")[2]):
            return super().post(path, body, caller)
        if body.get("page"):
            self.rings.append(Ring(incident_of(body), person, time.time()))
        return 200, {}

    @contextmanager
    def watched(self, folder):
        """Yields the configuration for `aiops apply`."""
        finding = {"url": f"{self.url}/targets", "refresh_interval": "2s"}
        jobs = [{"job_name": "estate", "http_sd_configs": [finding]}]
        with running_prometheus(folder, interval="5s", scrape_configs=jobs) as url:
            site = self.configuration()
            site["connections"].append({"name": "p", "kind": "prometheus", "config": {"url": url}})
            pager = site["channels"][0]
            for person in PEOPLE:
                secrets = pager["secrets"] | {"url": f"{self.url}/people/{person}"}
                site["channels"].append(
                    pager | {"name": person, "user": person, "secrets": secrets}
                )
            # A whole number of rounds since the epoch.
            began = time.time() // (SHIFT_SECONDS * len(PEOPLE)) * SHIFT_SECONDS * len(PEOPLE)
            turns = {
                "users": PEOPLE,
                "starts_at": datetime.fromtimestamp(began, UTC).isoformat(),
                "shift": f"{SHIFT_SECONDS}s",
            }
            site["schedules"] = [{"name": "primary", "time_zone": "UTC", "rotations": [turns]}]
            site["routes"][0]["levels"][0]["schedules"] = ["primary"]
            yield site
