"""Measures the time from the post of an alert to its first page, beside bad neighbours.

    python -m bench.paging

It starts what `aiops up` starts, in a temporary folder, once for each of the two cases.

hung:  20 channels of all kinds lead to a server that takes connections and never answers, and 30
       pages wait for each. Five incidents of another team then page a healthy webhook, one after
       the other. The same is done again with the broker stopped.
storm: 500 critical alerts of different services open 500 incidents, which page one webhook. The
       clock starts for all at the first post. The group wait is 0, so investigations compete.
"""

import argparse
import json
import os
import re
import socket
import statistics
import subprocess
import tempfile
import threading
import time
from contextlib import contextmanager
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import cycle
from pathlib import Path

from aiops.local.ports import LOOPBACK, free_ports
from aiops.local.stack import running_stack
from bench import storm

HUNG_CHANNELS, WAITING_PAGES, SAMPLES = 20, 30, 5
STORM = 500
SECRET = "not-checked-by-this-pager"


class Pager(ThreadingHTTPServer):
    """Notes when each service first rang."""

    request_queue_size = 128

    def __init__(self):
        super().__init__((LOOPBACK, 0), _Handler)
        self.rang = {}
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        # Left running on a closed socket, its loop would take a core from the next case.
        self.shutdown()
        self.server_close()

    def channel(self):
        secrets = {"url": f"http://{LOOPBACK}:{self.server_port}", "signing_secret": SECRET}
        return {"name": "healthy", "kind": "webhook", "secrets": secrets}

    def wait_for(self, services):
        deadline = time.monotonic() + 120
        while missing := set(services) - self.rang.keys():
            if time.monotonic() > deadline:
                raise SystemExit(f"{len(missing)} incidents were not paged within two minutes.")
            time.sleep(0.05)
        return [self.rang[service] for service in services]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if body["page"]:
            service = re.search(r" on (\S+)", body["incident"]["title"])[1]
            self.server.rang.setdefault(service, time.monotonic())
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass


class Site:
    def __init__(self, stack, port, pager, token):
        self.stack, self.port, self.pager, self.token = stack, port, pager, token

    def fire(self, services, per_request=100, **labels):
        def alert(service):
            named = {"alertname": "Down", "service": service, "severity": "critical"} | labels
            return {"status": "firing", "labels": named, "startsAt": datetime.now(UTC).isoformat()}

        parts = (services[at : at + per_request] for at in range(0, len(services), per_request))
        bodies = [{"receiver": "aiops", "alerts": list(map(alert, part))} for part in parts]
        requests = [(len(body["alerts"]), json.dumps(body).encode()) for body in bodies]
        taken, _ = storm.post_all(self.port, "/api/v1/ingest/bench", requests, self.token)
        assert taken == len(services), "the webhook refused alerts"

    def seconds_to_page(self, services, **options):
        began = time.monotonic()
        self.fire(services, **options)
        return [at - began for at in self.pager.wait_for(services)]

    def one_by_one(self, name):
        # An environment each, or the page would be held as a possible second symptom.
        names = (f"{name}-{number}" for number in range(SAMPLES))
        return [self.seconds_to_page([it], env=it)[0] for it in names]


@contextmanager
def running_site(configuration):
    with tempfile.TemporaryDirectory() as name, Pager() as pager:
        folder, port = Path(name), free_ports(1)[0]
        configuration["channels"] = [*configuration.get("channels", []), pager.channel()]
        fallback = {"name": "fallback", "levels": [{"channels": ["healthy"]}]}
        configuration["routes"] = [*configuration.get("routes", []), fallback]
        (folder / "site.yaml").write_text(json.dumps(configuration))
        with running_stack(folder / "data", LOOPBACK, port, given={}) as stack:
            quietly = {"check": True, "stdout": subprocess.PIPE}
            stack.run("aiops", "apply", str(folder / "site.yaml"), **quietly)
            added = stack.run("aiops", "source", "add", "bench", "--kind=alertmanager", **quietly)
            site = Site(stack, port, pager, added.stdout.split()[-1])
            site.seconds_to_page(["first"], env="first")
            yield site


def hung_site(address):
    url, phone = f"http://{address}", {"connection": "twilio", "address": "+15005550009"}
    account = {"url": url, "account_sid": "AC" + "0" * 32, "from_number": "+15005550006"}
    mail = f"mailto://{address}?from=aiops@example.com&to=oncall@example.com"
    kinds = [
        {"kind": "webhook", "secrets": {"url": url, "signing_secret": SECRET}},
        {"kind": "apprise", "secrets": {"url": mail}},
        {"kind": "apprise", "secrets": {"url": f"json://{address}"}},
        {"kind": "pagerduty", "address": url, "secrets": {"routing_key": "R0" * 16}},
        {"kind": "chat", "connection": "slack", "address": "C1"},
        {"kind": "sms"} | phone,
        {"kind": "voice"} | phone,
    ]
    names = [f"hung-{number}" for number in range(HUNG_CHANNELS)]
    tokens = {"bot_token": "xoxb-1", "app_token": "xapp-1"}
    return {
        "teams": [{"name": "unlucky"}],
        "connections": [
            {"name": "slack", "kind": "slack", "config": {"url": url}, "secrets": tokens},
            {"name": "twilio", "kind": "twilio", "config": account, "secrets": {"auth_token": "x"}},
        ],
        "channels": [kind | {"name": name} for name, kind in zip(names, cycle(kinds))],
        "routes": [{"name": "unlucky", "team": "unlucky", "levels": [{"channels": names}]}],
    }


def hung_channels(_):
    with socket.create_server((LOOPBACK, 0), backlog=4096) as silent:
        address = f"{LOOPBACK}:{silent.getsockname()[1]}"
        with running_site(hung_site(address)) as site:
            for number, case in enumerate(["", ", the broker down"]):
                if case:
                    site.stack.supervisor.stop("valkey")
                for page in range(WAITING_PAGES):
                    name = f"unlucky-{number}-{page}"
                    site.fire([name], team="unlucky", env=name)
                time.sleep(1)
                worst = max(site.one_by_one(f"sound-{number}"))
                print(
                    f"{HUNG_CHANNELS} hung channels{case}: the slowest of {SAMPLES} healthy pages "
                    f"took {worst:.2f} s (target: under 2 s)",
                    flush=True,
                )
            # The calls under way end at once, and the site can stop.
            silent.close()


def storm_of_incidents(options):
    triage = {"group_wait": "0s", "storm_incidents": 2 * STORM}
    with running_site({"settings": {"triage": triage}}) as site:
        services = [f"app-{number}" for number in range(STORM)]
        seconds = site.seconds_to_page(services, per_request=options.per_request)
        print(
            f"{STORM} incidents at once: first page after {statistics.median(seconds):.1f} s at "
            f"the median and {max(seconds):.1f} s at last (targets: under 5 s and 15 s)",
            flush=True,
        )


def main():
    cases = {"hung": hung_channels, "storm": storm_of_incidents}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", choices=cases)
    parser.add_argument("--per-request", type=int, default=100, help="alerts, in the storm")
    options = parser.parse_args()
    for name in [options.only] if options.only else cases:
        cases[name](options)
    print(f"{os.cpu_count()} cores; load average {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
