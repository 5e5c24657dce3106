"""The running estate, and the handles by which a fault breaks it."""

import json
import os
import re
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from itertools import count
from pathlib import Path
from urllib.parse import urlencode

import psycopg
import pymysql
import redis

from aiops.local.ports import fetch
from bench.real.certificates import Authority
from bench.real.hosts import PARTS, SERVICES, with_prerequisites
from bench.real.parts import machines, monitoring, proxies, services, stores
from bench.real.registry import Registry
from bench.real.site import IS_ROOT, UNPRIVILEGED, NotStartedError, Site, installed, wait_for

# In the order in which they are installed. Those of one stage start together.
STAGES = [
    {
        "disks": machines.disks,
        "events": stores.rabbitmq,
        "sessions": stores.redis,
        "orders-db": stores.postgres,
        "mysql": stores.mariadb,
        "memcached": stores.memcached,
        "payments": services.payments,
    },
    {"shop": services.shop, "stock": services.stock, "mailer": services.mailer},
    {"nginx": proxies.nginx, "gateway": proxies.haproxy, "hosts": machines.exporters},
]
WATCHERS = [services.visitors, monitoring.blackbox, monitoring.alertmanager, monitoring.prometheus]
# A scrape and an evaluation of every rule fit into this.
NOTICED_SECONDS = 6


class Estate(Site):
    """Runs for the length of a `with` block.

    `parts` are names from `hosts.PARTS`, by default all that this account can start. `rules` is a
    folder of rule files to load beside the generic ones. Alertmanager posts to `webhook`, if any.
    """

    def __init__(self, parts=None, rules=None, webhook=None):
        super().__init__()
        everything = [part for part in PARTS if IS_ROOT or part != "disks"]
        self.parts = with_prerequisites(everything if parts is None else parts)
        self.rules, self.webhook = rules and Path(rules).absolute(), webhook
        self.authority, self.registry = Authority(), Registry(self)
        # Prometheus's targets by job, where visitors enter each service, and faults not yet mended.
        self.jobs, self.entrances, self.broken = {}, {}, {}
        self._exporters, self._releases = [], count(1)

    def __enter__(self):
        with ExitStack() as on_failure:
            on_failure.push(self.cleanup)
            self.lay_out()
            self.write("ca.pem", self.authority.pem)
            stages = [
                self._install(install for part, install in stage.items() if part in self.parts)
                for stage in STAGES
            ]
            self._install(WATCHERS)
            # Or the first fault would seem to follow a change of each.
            for file in filter(os.path.isfile, self.root.glob("*/*")):
                os.utime(file, (time.time() - 86_400,) * 2)
            self.start_supervisor()
            for programs, seeds in stages:
                self.start(*programs)
                for seed in seeds:
                    seed()
            self.start(*self._exporters, "alertmanager")
            self.start("visitors", "prometheus")
            self.wait_until_well()
            on_failure.pop_all()
        return self

    def __exit__(self, *_):
        with self.cleanup:
            while self.broken:
                self.broken.popitem()[1].close()

    def _install(self, installers):
        before = set(self.programs)
        seeds = [seed for install in installers if (seed := install(self))]
        return [name for name in self.programs if name not in {*before, *self._exporters}], seeds

    def scrape(self, job, host, port):
        target = {"targets": [self.at(host, port)], "labels": {"instance": f"{host}:{port}"}}
        self.jobs.setdefault(job, []).append(target)

    def probe(self, module, target):
        labels = {"instance": target, "__param_target": target, "__param_module": module}
        probed = {"targets": [self.at("mon1", 9115)], "labels": labels}
        self.jobs.setdefault("blackbox", []).append(probed)

    def exporter(self, kind, job, host, port, *options, env=None):
        name, listen = f"{kind}-exporter-{host}", f"--web.listen-address={self.at(host, port)}"
        argv = [f"prometheus-{kind}-exporter", listen, *options]
        self.program(name, host, argv, port=port, env={"GOMAXPROCS": 1, **(env or {})})
        self._exporters.append(name)
        self.scrape(job, host, port)
        self.registry.process(None, name, instance=f"{host}:{port}")

    @property
    def prometheus_url(self):
        return f"http://{self.at('mon1', 9090)}"

    @property
    def amqp_url(self):
        return f"amqp://stock:battery-st4ple@{self.at('mq1', 5672)}/"

    def _prometheus(self, path):
        status, body = fetch(9090, f"/api/v1/{path}", host=self.ip("mon1"))
        return json.loads(body)["data"] if status == 200 else None

    def query(self, expression):
        found = self._prometheus(f"query?{urlencode({'query': expression})}")
        return found["result"] if found else []

    def alerts(self, since=None, states=("firing",)):
        """Prometheus's alerts that somebody hears of, whose condition began after `since`."""
        found = wait_for(lambda: self._prometheus("alerts"), "Prometheus")["alerts"]
        return [
            alert
            for alert in found
            if alert["state"] in states
            and not re.fullmatch(monitoring.MUTED, alert["labels"]["alertname"])
            and (since is None or datetime.fromisoformat(alert["activeAt"]) >= since)
        ]

    def complaints(self):
        """What the generic rules see. Public ones may go on for minutes after a mend."""
        names = [alert["labels"] for alert in self.alerts(states=("pending", "firing"))]
        found = [labels for labels in names if labels["alertname"] in monitoring.GENERIC]
        if len(self.query("up == 1")) < sum(map(len, self.jobs.values())):
            found.append("a target is not scraped")
        failing = f'rate({monitoring.REQUESTS}{{status=~"5.."}}[5s]) > 0'
        found += [series["metric"] for series in self.query(failing)]
        served = self.query(f"sum by (instance) (rate({monitoring.REQUESTS}[5s])) > 0")
        if len(served) < sum(len(SERVICES[service]) for service in self.entrances):
            found.append("a replica serves nobody")
        return found

    def wait_until_well(self):
        time.sleep(NOTICED_SECONDS)
        try:
            wait_for(lambda: not self.complaints(), "the estate to be well")
        except TimeoutError as error:
            raise TimeoutError(f"{error} {self.complaints()}") from None

    def redis(self, host="cache1", **options):
        return redis.Redis(self.ip(host), 6379, single_connection_client=True, **options)

    def postgres(self, user="postgres", database="shop", **options):
        """A connection in autocommit; `reports` is a user who may read and write all tables."""
        if user == "postgres":
            options["host"] = str(self.root / "db1/run")
        else:
            options |= {"host": self.ip("db1"), "password": user}
        return psycopg.connect(port=5432, user=user, dbname=database, autocommit=True, **options)

    def mariadb(self, user="admin"):
        """A connection in autocommit; `reports` is a user who may read and write all tables."""
        account = {"user": user, "password": user, "database": "stock", "ssl_disabled": True}
        return pymysql.connect(host=self.ip("db2"), port=3306, autocommit=True, **account)

    def haproxy(self, command):
        with socket.socket(socket.AF_UNIX) as admin:
            admin.connect(str(self.root / "lb1/admin.sock"))
            admin.sendall(f"{command}\n".encode())
            return admin.makefile().read()

    def rabbitmqctl(self, *arguments):
        argv = [installed("rabbitmqctl"), "--quiet", *arguments]
        env = self.erlang | {"PATH": os.environ["PATH"], "LANG": "C.UTF-8"}
        # Standard output has the results.
        where = {"user": UNPRIVILEGED, "cwd": self.root, "stdout": subprocess.DEVNULL}
        subprocess.run(argv, env=env, check=True, timeout=60, **where)

    def disk(self, path):
        """The file system of the estate's own that holds `path`. No other may be filled."""
        data = self.root.joinpath(*Path(path).parts[:2])
        if not data.is_mount():
            raise ValueError(f"{path} is on no disk of the estate's: ask for the part `disks`.")
        return data

    def fill(self, path, share=1.0):
        """Writes a file, dated last week, until `share` of its disk is used."""
        disk = self.disk(path)
        with (self.root / path).open("wb", buffering=0) as file:
            for size in 2**18, 1024:
                with suppress(OSError):
                    while share == 1 or (use := shutil.disk_usage(disk)).free > use.total * (
                        1 - share
                    ):
                        file.write(bytes(size))
                os.fsync(file.fileno())
        os.utime(self.root / path, (time.time() - 7 * 86400,) * 2)
        return self.root / path

    @contextmanager
    def released(self, service, old, new, hosts=None):
        """Deploys the service's source with `old` replaced by `new`, and later rolls it back."""
        hosts, version = hosts or SERVICES[service], f"1.4.{next(self._releases)}"
        source = (services.APPS / f"{service}.py").read_text()
        if old not in source:
            raise ValueError(f"{service}.py does not contain {old!r}.")
        for host in hosts:
            self.write(f"{host}/releases/{version}/{service}.py", source.replace(old, new))
        with suppress(NotStartedError):
            self._deploy(service, hosts, version)
        yield
        self._deploy(service, hosts, services.FIRST_RELEASE)
        for host in hosts:
            shutil.rmtree(self.root / host / "releases" / version)

    def _deploy(self, service, hosts, version):
        """One replica after another, as far as they start."""
        for host in hosts:
            link = self.root / host / "next"
            link.symlink_to(self.root / host / "releases" / version)
            link.replace(self.root / host / "current")
            self.roll(service, host)

    def roll(self, service, host):
        """Restarts a replica as a careful deploy does, so that the restart leaves no alert."""
        with ExitStack() as restoring:
            if service == "stock" and "gateway" in self.parts:
                self.haproxy(f"set server stock/{host} state maint")
                restoring.callback(self.haproxy, f"set server stock/{host} state ready")
            self.restart(f"{service}-{host}")
        instance = f'instance="{host}:8000"'
        scraped = f"up{{{instance}}} == 1 unless on (instance) ALERTS{{alertname='TargetDown'}}"
        wait_for(lambda: self.query(scraped), f"a scrape of {host}")

    @contextmanager
    def connections(self, host, port, number):
        """Holds connections that say nothing."""
        with ExitStack() as held:
            for _ in range(number):
                client = held.enter_context(socket.socket())
                client.setblocking(False)
                client.connect_ex((self.ip(host), port))
                # One by one, so that slots which others hold for a moment are taken too.
                time.sleep(0.015)
            yield

    @contextmanager
    def alerting_on(self, name, expression, summary, severity="warning"):
        """Adds a rule of the site's own."""
        added = monitoring.rule(name, expression, "0s", summary, severity)
        file = self.write(f"mon1/rules/{name}.yml", monitoring.rule_file(name, [added]))
        self.reload("prometheus")
        yield
        file.unlink()
        self.reload("prometheus")
