"""`aiops up` with its real servers. The tests share one installation, and leave it running."""

import json
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from configparser import ConfigParser
from functools import partial
from operator import call

import httpx2
import psutil
import pytest

from aiops.local import postgres, programs
from aiops.local.supervisor import Supervisor, short_path
from bench.estate import Estate
from remediation.scripts.models import Command
from tests.support.installation import PATIENCE, Installation, alive, frozen, kill
from tests.support.paths import ROOT
from tests.support.servers import free_port, running, wait_until

pytestmark = pytest.mark.xdist_group("up")

MANAGE = ROOT / "manage.py"


class Site(Installation):
    def set_up(self):
        self.greeting = self.start()
        self.source = self.last_line("source", "add", "prometheus", "--kind", "prometheus")
        self.token = self.last_line("token", "add", "tests", "--role", "viewer")
        configuration = self.folder.with_suffix(".yaml")
        configuration.write_text("settings: {triage: {group_wait: 0s}}")
        self.last_line("apply", configuration)

    def send(self, name, service=None):
        """Until it is acknowledged, as a sender would."""
        labels = {"alertname": name, "service": service or name}
        alert = {"labels": labels, "endsAt": "2999-01-01T00:00:00Z"}

        def acknowledged():
            reply = self.request("POST", "/api/v1/ingest/prometheus", self.source, json=[alert])
            return reply is not None and reply.is_success

        wait_until(acknowledged, "the webhook to take an alert", PATIENCE)

    def rows(self, path):
        reply = self.request("GET", f"/api/v1/{path}", self.token)
        return reply.json()["results"] if reply is not None and reply.is_success else []

    def incident(self, name):
        return next((row for row in self.rows("incidents") if row["service"] == name), {})

    def wait_for_investigation(self, name):
        """Only a worker investigates, so this takes every part."""
        wait_until(lambda: self.incident(name).get("tier"), f"{name} to be investigated", PATIENCE)

    def part(self, name):
        return psutil.Process(int(self.supervisorctl("pid", name)))


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    # Private to its owner, too long for a socket's address, and in need of quoting.
    site = Site(tmp_path_factory.mktemp("up") / ("100% of my #data; " + "x" * 60))
    try:
        site.set_up()
        yield site
    finally:
        site.stop()


def test_first_start_shows_an_address_and_a_password_that_work(site):
    password = re.search(r"password (\S+)", site.greeting)[1]
    assert site.url in site.greeting

    with httpx2.Client(base_url=site.url, trust_env=False, timeout=60) as browser:
        browser.get("/login/")
        form = {"username": "admin", "password": password}
        browser.post("/login/", data=form | {"csrfmiddlewaretoken": browser.cookies["csrftoken"]})
        assert browser.get("/admin/").status_code == 200


def test_idle_it_stays_under_its_memory_budget(site):
    def proportional_size(process):
        try:
            return process.memory_full_info().pss
        except psutil.NoSuchProcess:
            return 0

    site.send("Warm")
    site.wait_for_investigation("Warm")
    assert sum(map(proportional_size, site.processes())) < 1e9


def test_other_commands_find_it_through_the_data_folder(site):
    added = site.aiops("source", "add", "second", "--kind", "alertmanager")
    assert f"{site.url}/api/v1/ingest/second" in added.stdout
    assert site.python(MANAGE, "migrate", "--check").returncode == 0


def test_second_up_on_the_same_data_names_the_first_and_leaves_it_alone(site):
    second = site.aiops("up", "--port", free_port())

    assert second.returncode == 1
    assert f"as process {site.process.pid}" in second.stderr
    assert site.request("GET", "/readyz").status_code == 200
    assert site.aiops("audit", "verify").returncode == 0


def test_port_of_another_installation_is_refused_and_not_shared(site, tmp_path):
    refused = Installation(tmp_path / "other").aiops("up", "--port", site.port)

    assert refused.returncode == 1
    assert f"Port {site.port} on 127.0.0.1 is in use" in refused.stderr


def test_alert_acknowledged_while_the_broker_is_down_is_not_lost(site):
    assert "stopped" in site.supervisorctl("stop", "valkey")
    try:
        site.send("NoBroker")
        wait_until(lambda: site.incident("NoBroker"), "an incident without a broker", PATIENCE)
        assert site.incident("NoBroker")["tier"] is None
    finally:
        site.supervisorctl("start", "valkey")
    site.wait_for_investigation("NoBroker")


def test_frozen_database_is_answered_with_503_and_holds_no_thread(site):
    site.send("BeforeFreeze")
    alert = {"labels": {"alertname": "Frozen", "service": "Frozen"}}
    # More of each than the web server has threads.
    requests = [
        partial(site.request, "GET", "/readyz"),
        partial(site.request, "POST", "/api/v1/ingest/prometheus", site.source, json=[alert]),
    ] * 10

    with frozen(site.part("postgres")), ThreadPoolExecutor(len(requests)) as pool:
        replies = list(pool.map(call, requests))
        assert site.request("GET", "/healthz").status_code == 200

    assert [reply and reply.status_code for reply in replies] == [503] * len(requests)
    site.send("AfterFreeze")
    wait_until(lambda: site.incident("AfterFreeze"), "an incident after the thaw", PATIENCE)


def test_sigterm_drains_the_running_step_and_the_next_worker_goes_on(site, tmp_path):
    with Estate(services=1) as estate, ThreadPoolExecutor(1) as pool:
        (tmp_path / "estate.yaml").write_text(json.dumps(estate.configuration()))
        site.last_line("apply", tmp_path / "estate.yaml")
        service, worker = estate.break_next(), site.part("remediation")
        with estate.holding_calls():
            site.send("Stuck", service)
            wait_until(lambda: estate.acts, "the first step", PATIENCE)
            stopped = pool.submit(site.supervisorctl, "stop", "remediation")
            wait_until(lambda: "STOPPING" in site.supervisorctl("status", "remediation"), "SIGTERM")
        try:
            assert "stopped" in stopped.result()
            assert not alive(worker)
            assert [act.operation for act in estate.acts] == ["drain"]
        finally:
            site.supervisorctl("start", "remediation")

        wait_until(lambda: site.incident(service)["status"] != "remediating", "the rest", PATIENCE)
        assert site.incident(service)["status"] == "verifying"
        assert [act.operation for act in estate.acts] == ["drain", "restart"]


def test_up_waits_for_the_longest_script_before_it_kills_its_worker(site):
    configuration = ConfigParser(interpolation=None)
    configuration.read(site.folder / "run" / "supervisord.conf")
    _, longest = Command._meta.get_field("timeout_seconds").validators[:2]

    assert configuration.getint("program:remediation", "stopwaitsecs") >= longest.limit_value + 60


def test_running_parts_survive_the_death_of_both_servers(site):
    worker = site.part("investigation")
    site.send("BeforeServers")

    kill([site.part("postgres"), site.part("valkey")])

    site.send("AfterServers")
    site.wait_for_investigation("BeforeServers")
    site.wait_for_investigation("AfterServers")
    assert alive(worker)
    assert "postgres ended and is started again" in site.log.read_text()


def test_killed_parts_come_back_and_leave_nothing_behind(site):
    web_workers = site.part("web").children()

    kill([site.part(name) for name in ("web", "scheduler", "triage", "investigation")])

    wait_until(lambda: not any(map(alive, web_workers)), "the orphans to be ended", PATIENCE)
    site.send("AfterParts")
    site.wait_for_investigation("AfterParts")


def test_killed_supervisor_is_replaced(site):
    _, supervisord, *parts = site.processes()

    kill([supervisord])

    wait_until(lambda: not any(map(alive, parts)), "its orphans to end", PATIENCE)
    site.send("AfterSupervisor")
    site.wait_for_investigation("AfterSupervisor")


@pytest.mark.parametrize("victims", ["Everything", "OnlyUp"])
def test_start_after_kill_keeps_what_was_acknowledged(site, victims):
    site.send(victims)
    before = site.processes()
    kill(before if victims == "Everything" else before[:1])
    site.process.wait()

    greeting = site.start()

    assert "password" not in greeting
    assert not any(map(alive, before))
    site.wait_for_investigation(victims)


def test_outside_servers_replace_the_embedded_ones_and_sigterm_stops_all(tmp_path):
    port = free_port()
    valkey = [programs.valkey(), "--bind", "127.0.0.1", "--port", port, "--save", ""]
    with (
        short_path(tmp_path) as folder,
        Supervisor(folder, [], {}, [postgres.server(folder / "postgres")]) as outside,
        running(valkey, tmp_path / "valkey.log", port, cwd=tmp_path),
    ):
        outside.start("postgres")
        outside.wait_for("postgres", lambda: postgres.create_database(folder / "postgres"))
        site = Site(
            tmp_path / "data",
            DATABASE_URL=postgres.url(folder / "postgres"),
            REDIS_URL=f"redis://127.0.0.1:{port}/0",
        )
        try:
            site.set_up()
            site.send("Outside")
            site.wait_for_investigation("Outside")
            processes = site.processes()
            names = {process.name() for process in processes}
        finally:
            status = site.stop()

        assert not names & {"postgres", "valkey-server"}
        assert status == 0
        assert not any(map(alive, processes))
        assert outside.state("postgres") == "RUNNING"


def test_outside_database_that_does_not_answer_is_named_without_its_password(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"postgresql://aiops:hunter2@127.0.0.1:{closed.getsockname()[1]}/aiops"
        refused = Installation(tmp_path / "data").aiops(
            "up", "--port", free_port(), DATABASE_URL=url
        )

    assert refused.returncode == 1
    assert "DATABASE_URL" in refused.stderr
    assert "hunter2" not in refused.stdout + refused.stderr
    assert "Traceback" not in refused.stderr


@pytest.mark.parametrize(
    "argv", [["-m", "aiops", "token", "add", "x", "--role", "viewer"], [MANAGE, "showmigrations"]]
)
def test_command_with_nothing_running_says_what_to_do(tmp_path, argv):
    done = Installation(tmp_path / "data").python(*argv)

    assert done.returncode == 1
    assert "Start `aiops up` first" in done.stderr
    assert "Traceback" not in done.stderr
