"""What a real Prometheus shows of targets whose metrics follow their programs' documentation."""

import time

import pytest

from aiops.connectors.models import Connection
from aiops.connectors.prometheus import Prometheus
from incidents.alerts.senders import LabelMapping
from incidents.investigation.diagnose import diagnose
from incidents.investigation.look.inventory import MOST_SERVICES
from incidents.investigation.look.question import Question
from incidents.investigation.scraped import survey_scraped
from tests.support.prometheus import query, running_prometheus
from tests.support.servers import wait_until
from tests.support.webserver import web_server

pytestmark = pytest.mark.xdist_group("survey")

OTEL = "http_client_request_duration_seconds_count"
ISTIO = (
    'istio_requests_total{{reporter="source",source_workload="{}",source_workload_namespace="shop",'
    'destination_workload="{}",destination_workload_namespace="{}"}} 1\n'
)
POD = {"job": "kubernetes-pods", "app": "cart"}
# The labels of each target, and what it exposes.
TARGETS = [
    (
        {"job": "edge", "instance": "lb1:8404"},
        "haproxy_process_nbthread 1\n"
        'haproxy_server_current_sessions{proxy="web",server="s1"} 0\n'
        'haproxy_server_current_sessions{proxy="be_search",server="s1"} 0\n'
        'haproxy_server_current_sessions{proxy="legacy",server="old1"} 0\n',
    ),
    (
        {"job": "web", "instance": "app1:8000"},
        f'{OTEL}{{server_address="cart.shop.svc.cluster.local"}} 1\n'
        f'{OTEL}{{server_address="search.vendor.example"}} 1\n',
    ),
    ({"job": "search", "instance": "app2:8000"}, ""),
    (
        {"job": "orders", "instance": "db1:9187"},
        'pg_up 1\npg_stat_activity_count{usename="web_rw"} 2\n'
        'pg_stat_activity_count{usename="search"} 0\npg_stat_activity_count{usename="root"} 1\n',
    ),
    (
        POD | {"instance": "10.1.0.7:80", "namespace": "shop", "pod": "cart-0", "node": "n1"},
        ISTIO.format("cart", "ledger", "bank") + ISTIO.format("cart", "unknown", "unknown"),
    ),
    (POD | {"instance": "10.1.0.8:80", "namespace": "demo", "pod": "cart-0"}, ""),
    ({"job": "metal", "instance": "db1:9100"}, "node_load1 0\n"),
    ({"job": "uptime", "instance": "https://shop.example"}, "probe_success 1\n"),
    *(({"job": f"filler{n}", "instance": "app3:80"}, "") for n in range(MOST_SERVICES)),
    ({"job": "zebra", "instance": "mc1:9150"}, "memcached_up 0\n"),
]


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    with web_server(lambda it: (200, TARGETS[int(it.path[1:])][1])) as server:
        targets = [
            (server.address, labels | {"__metrics_path__": f"/{n}"})
            for n, (labels, _) in enumerate(TARGETS)
        ]
        with running_prometheus(tmp_path_factory.mktemp("survey"), {"a": targets}, (), "2s") as url:
            wait_until(lambda: len(query(url, "up == 1")) == len(TARGETS), "every scrape")
            yield Prometheus(Connection(name="p", kind="prometheus", config={"url": url}))


def called(service):
    return "/".join(filter(None, [service.place.namespace, service.name]))


def test_a_call_is_sure_only_where_a_label_names_its_other_end(prometheus):
    survey = survey_scraped(prometheus, LabelMapping().resource, time.time())

    assert {(called(a), called(b)): it.guessed for (a, b), it in survey.shown.items()} == {
        ("edge", "web"): False,
        ("edge", "search"): True,
        ("web", "shop/cart"): False,
        ("web", "search"): True,
        ("web", "orders"): True,
        ("shop/cart", "bank/ledger"): False,
    }


def test_machines_probers_and_pods_addresses_are_not_taken_for_what_they_are_not(prometheus):
    survey = survey_scraped(prometheus, LabelMapping().resource, time.time())

    hosts = {called(it.service): it.host for it in survey.replicas if "filler" not in it.job}
    assert hosts == {
        "edge": "lb1",
        "web": "app1",
        "search": "app2",
        "orders": "db1",
        "shop/cart": "n1",
        "demo/cart": "",
        "zebra": "mc1",
    }
    assert survey.hosts.keys() == {"db1"}
    technologies = {it.name: found.technology for it, found in survey.services.items()}
    assert (technologies["edge"], technologies["orders"]) == ("haproxy", "postgresql")


def test_diagnose_reads_more_services_than_one_look_does(prometheus):
    question = Question(time.time(), [], LabelMapping().resource, prometheus)

    report = diagnose(question)

    assert "zebra" in [cause.component for cause in report.causes]
    assert {f"filler{n}" for n in range(MOST_SERVICES)} <= set(report.healthy) | {
        cause.component for cause in report.causes
    }
