"""Estates whose catalogue says little, and whose Prometheus has other names for things."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from incidents.alerts.senders.labels import LabelMapping
from incidents.catalog.resource import Resource
from incidents.investigation.look import changes, counters, inventory, metrics, moves, run
from incidents.investigation.look.explanation import explain
from incidents.investigation.look.question import Alarm, Source, State
from incidents.investigation.look.replicas import Replica, Row
from tests.support.looks import ONSET, blamed, process, question, repeated, server

NAN = float("nan")
ERRORS = {"error_share": (0, 0.5), "requests": 10}
LEAK = {"memory": (50e6, 400e6)}
FULL = {"used_memory": (1e6, 21e6), "maxmemory": 20e6}
LABELS = {
    "listens_at": lambda port: {"tcp_port": str(port)},
    "group_processes": lambda _: {"groupname": "backup"},
    **dict.fromkeys(["disk_free", "disk_size"], lambda _: {"mountpoint": "/srv"}),
}


@pytest.fixture
def see(monkeypatch):
    """Looks with these scrape targets. A figure is a value, or those before and after the onset."""

    def read_figures(source, replicas, known, clock, readings):
        for replica in replicas:
            for name, value in ({"scraped": 1} | source.figures[replica.instance]).items():
                labels = frozenset(LABELS.get(name, lambda _: {})(value).items())
                values = np.where(clock.times < ONSET, *np.resize(value, 2)).astype(float)
                values[clock.times < ONSET - source.history] = NAN
                replica.figures[name][labels] = Row(values, {"metric"}, name)
        return []

    monkeypatch.setattr(metrics, "read_figures", read_figures)
    monkeypatch.setattr(changes, "read_changes", lambda *_: [])
    monkeypatch.setattr(counters, "read_counters", lambda *_: [])
    monkeypatch.setattr(moves, "read_leaps", lambda *_: [])
    monkeypatch.setattr(inventory, "learn_pace", lambda *_: None)
    monkeypatch.setattr(inventory, "pending_since", lambda *_: ONSET)
    monkeypatch.setattr(inventory, "take_inventory", lambda source, *_: source.inventory)

    def see(targets, *sources, alert="HighErrorRate", labels=None, history=3600, **more):
        fake = SimpleNamespace(history=history, figures={it.instance: own for it, own in targets})
        fake.inventory = inventory.Inventory([replica for replica, _ in targets])
        fake.within = lambda *_: fake
        asked = question(*sources, alert=alert, prometheus=fake, **more)
        if labels is not None:
            alarm = Alarm(alert, LabelMapping().resource(labels), ONSET, labels)
            asked = replace(asked, alarms=[alarm])
        return run.look(asked)

    return see


def scraped(job, port, technology="", host="127.0.0.1", **figures):
    instance = f"{host}:{port}"
    resource = LabelMapping().resource({"job": job, "instance": instance})
    resource = replace(resource, service="") if technology == "hosts" else resource
    known = {"technologies": {technology} - {""}, "exported": bool(technology)}
    return Replica(resource, job, instance, aliases={str(resource)}, **known), figures


def registered(name, service, port=None, host="", **figures):
    state = State(programs=[name], ports=[port] if port else [])
    state.add(**{"running": 1} | figures)
    return Source(name, "process", Resource(service=service, host=host), lambda: state)


def leaking(see, *sources, job="shop", **figures):
    targets = [scraped(job, 8001, **LEAK, **figures), scraped(job, 8002, memory=50e6)]
    labels = {"job": job, "instance": "127.0.0.1:8001"}
    return explain(see(targets, *sources, alert="HighMemory", labels=labels))


def test_a_process_finds_a_job_of_another_name_by_its_port(see):
    found = leaking(see, registered("a", "shop", 8002), registered("b", "shop", 8001), job="flask")

    assert blamed(found) == ("shop", "memory leak", True)
    assert found.cause.targets == ({"process": "b"},)


def test_no_fix_is_aimed_at_a_process_that_is_only_guessed_to_be_the_replica(see):
    found = leaking(see, registered("a", "shop"), registered("b", "shop"))

    assert found.cause.targets == ({},)
    assert "(1 of 2 replicas)" in found.cause.sentence


def test_a_process_whose_ports_cannot_be_read_is_known_by_its_start(see):
    a, b = (registered(name, "shop", started_at=at) for name, at in (("a", 1000), ("b", 2000.4)))

    assert leaking(see, b, started_at=2000).cause.targets == ({"process": "b"},)
    assert leaking(see, a, b, started_at=2000).cause.targets != ({"process": "a"},)


def test_a_target_that_is_not_scraped_takes_no_other_hosts_series(see):
    sources = registered("a", "shop", host="app0"), registered("b", "shop", host="app1")

    found = explain(see([scraped("shop", 80, host="app1", **LEAK)], *sources, alert="HighMemory"))

    assert found.cause.targets == ({"process": "b"},)


def test_two_servers_of_one_job_keep_their_own_callers(see):
    targets = [
        scraped("shop", 8001, **ERRORS),
        scraped("redis", 9121, "redis", listens_at=6379),
        scraped("redis", 9122, "redis", listens_at=6380, **FULL),
    ]
    sources = registered("redis-a", "carts", 6379), registered("redis-b", "reports", 6380)

    found = explain(see(targets, *sources, calls=[("shop", "carts")]))

    assert blamed(found) == ("shop", "requests fail", False)


def test_a_sign_is_asked_again_of_a_service_whose_job_has_another_name(see):
    targets = [scraped("redis", 9121, "redis", **FULL)]

    sight = see(targets, registered("redis-server", "cache"), on="cache", narrow=True)

    assert ("cache", "memory limit reached") in {
        (it.component, it.failure_mode) for it in sight.findings
    }


def test_a_debian_exporter_is_not_taken_for_prometheus(see):
    exporter = registered("prometheus-redis-exporter", "metrics", running=0, stopped=1)

    sight = see([scraped("redis", 9121, "redis", scraped=(1, 0))], exporter)

    assert [(it.component, it.failure_mode) for it in sight.findings] == [
        ("redis", "exporter down")
    ]
    assert sight.findings[0].advice == "Start the exporter that serves 127.0.0.1:9121."


def test_an_alert_with_only_an_instance_finds_it_on_a_host_of_another_name(see):
    targets = [scraped("shop", 8001, **LEAK), scraped("node", 9100, "hosts")]
    source, labels = registered("a", "shop", 8001, "app1"), {"instance": "127.0.0.1:8001"}

    found = explain(see(targets, source, alert="HighMemory", labels=labels))

    assert blamed(found) == ("shop", "memory leak", True)


def test_an_alert_that_names_nothing_leads_to_a_stopped_proxy(see):
    nginx = registered("nginx", "web", running=0, stopped=1, ended_at=ONSET)

    found = explain(see([], nginx, alert="SiteBroken", labels={}))

    assert blamed(found) == ("web", "process stopped", False)


@pytest.mark.parametrize(("used", "mode"), [(21e6, "requests fail"), ((1, 21e6), "memory limit")])
def test_what_was_so_at_a_young_prometheuss_first_scrape_is_old(see, used, mode):
    cache = scraped("cache", 9121, "redis", used_memory=used, maxmemory=20e6)
    targets = [scraped("shop", 8001, **ERRORS), cache]

    found = explain(see(targets, calls=[("shop", "cache")], history=60))

    assert found.cause.failure_mode.startswith(mode)


def test_a_full_disk_of_unknown_age_that_nobody_complains_of_is_not_confirmed(see):
    state = State()
    state.add({"mountpoint": "/boot"}, disk_size=1e9, disk_free=0)
    machine = Source("app1", "host", Resource(host="app1"), lambda: state)

    found = explain(see([scraped("shop", 8001, host="app1", **ERRORS)], machine))

    assert blamed(found) == ("app1", "disk full", False)


def test_a_busy_database_that_was_stopped_is_not_out_of_connections(see):
    busy = {"up": (1, 0), "connections": (85, NAN), "max_connections": (100, NAN)}
    stopped = registered("postgres", "db", running=0, stopped=1, ended_at=ONSET)

    found = explain(see([scraped("db", 9187, "postgresql", **busy)], stopped, on="db"))

    assert blamed(found) == ("db", "process stopped", True)


def test_another_program_that_ends_on_the_same_machine_is_not_confirmed(see):
    machine = scraped("process-exporter", 9256, "hosts", group_processes=(1, 0))

    found = explain(see([scraped("shop", 8001, **ERRORS), machine]))

    assert blamed(found) == ("127.0.0.1", "process not running", False)


def test_all_names_of_the_loopback_are_one_machine(see):
    machine = scraped("node", 9100, "hosts", "localhost", disk_free=(5e8, 0), disk_size=1e9)
    shop = process("shop", "app1", *repeated("OSError: [Errno 28] No space left on device"))

    found = explain(see([scraped("shop", 8001, **ERRORS), machine], shop))

    assert blamed(found) == ("localhost", "disk full", True)


def test_a_scrape_from_before_its_end_does_not_say_that_a_server_answers(see):
    refused = repeated(
        "redis.ConnectionError: Error 111 connecting to 127.0.0.1:6379. ECONNREFUSED"
    )
    redis = registered("redis", "redis", running=0, stopped=1, ended_at=ONSET)

    sight = see([scraped("redis", 9121, "redis", up=1)], redis, process("shop", "", *refused))

    assert blamed(explain(sight)) == ("redis", "process stopped", True)


def test_evictions_are_confirmed_only_if_they_are_seen_to_be_new(see):
    slow, asked = (
        scraped("shop", 8001, latency=(0.1, 2)),
        {"alert": "Slow", "calls": [("shop", "memo")]},
    )
    exported = scraped("memo", 9150, "memcached", evictions=(0, 50))
    only_now = server("memo", "memo1", "memcached", 11211, evictions=50)

    assert blamed(explain(see([slow, exported], **asked))) == ("memo", "keys evicted", True)
    assert blamed(explain(see([slow], only_now, **asked))) == ("memo", "keys evicted", False)


def test_an_oom_kill_of_unknown_age_does_not_take_the_blame_from_a_fault_below(see):
    shop = registered("shop", "shop", 8001, cgroup_oom_kills=1, started_at=ONSET + 20)
    targets = [scraped("shop", 8001, **ERRORS), scraped("cache", 9121, "redis", **FULL)]

    found = explain(see(targets, shop, calls=[("shop", "cache")]))

    assert blamed(found) == ("cache", "memory limit reached", True)
