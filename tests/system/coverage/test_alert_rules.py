"""What a site's alerting rules would be about, against a real Prometheus."""

import pytest

from aiops.connectors.promql_labels import result_labels
from aiops.core.roles import SYSTEM, Role
from incidents.alerts.ingest.sources import rotate_token
from incidents.alerts.models import Alert, AlertRule, Source
from incidents.catalog import discovery
from incidents.catalog.models import Service, Team
from incidents.coverage import rules
from tests.support.alerts import member, send
from tests.support.console import ApiClient
from tests.support.jobs import run_jobs
from tests.support.people import make_user
from tests.support.probing import make_connection
from tests.support.prometheus import query
from tests.support.sites import aiops

pytestmark = [pytest.mark.xdist_group("coverage"), pytest.mark.django_db]

QUERIES = [
    "orders_total > 0",
    "-sum BY (job, shop) (rate(orders_total[1m] offset 1ms) or orders_total) * 2 ^ 2",
    "max(orders_total) without (shop, instance) >= bool 0",
    "2 ^ count(orders_total) by (code)",
    "topk(9, orders_total) / ignoring (code) orders_total",
    "sum by (job, instance) (orders_total) / on (job) sum by (job) (orders_total)",
    'orders_total * on () group_left (role) redis_instance_info{role="master"}',
    "redis_up * on () group_right () orders_total",
    "max_over_time((orders_total > 0)[1m:100ms]) unless nothing",
    'label_replace(orders_total, "host", "$1", "instance", "(.*):.*")',
    'label_join(orders_total, "both", "-", "shop", "code")',
    'absent(nothing{job="kafka",shard=~"1"})',
    "absent(sum(nothing))",
    "orders_total and nothing",
    "nothing or vector(time() - scalar(redis_up))",
]


def test_the_labels_that_are_worked_out_are_those_that_prometheus_gives(scraped_site):
    def labels(expression):
        rows = (row["metric"] for row in query(scraped_site.url, expression))
        return [{name: it for name, it in row.items() if name != "__name__"} for row in rows]

    for expression in QUERIES:
        worked_out = result_labels(expression, lambda selector: labels(selector.text))
        assert {frozenset(it.items()) for it in worked_out} == {
            frozenset(it.items()) for it in labels(expression)
        }, expression


def test_each_rule_is_told_whether_it_finds_a_service_and_signs(scraped_site):
    aiops("connect", scraped_site.url)
    run_jobs(rules.READ)
    found = ApiClient(Role.VIEWER).get("/api/v1/coverage/rules").json()

    keys = "subject", "service", "technology", "absent_metrics"
    assert {row["name"]: tuple(row[key] for key in keys) for row in found["rules"]} == {
        "RedisDown": ("by_labels", "sessions", "redis", []),
        "RedisMissingMaster": ("by_metric", "sessions", "redis", []),
        "ManyOrders": ("none", None, "", []),
        "KafkaLag": ("never_fires", None, "", ["kafka_consumergroup_lag"]),
        "NoSuchJob": ("never_fires", None, "exporters", ['up{job="billing"}']),
        "KafkaGone": ("by_labels", None, "", []),
    }
    assert found["technologies_without_rule"] == ["memcached"]

    team = Team.objects.create(name="data")
    Service.objects.filter(name="sessions").update(team=team)
    theirs = ApiClient(user=make_user("ada", teams=[team])).get("/api/v1/coverage/rules").json()
    assert {row["name"] for row in theirs["rules"]} == {"RedisDown", "RedisMissingMaster"}
    assert theirs["technologies_without_rule"] == []


def test_an_alert_with_no_labels_gets_the_only_service_that_its_rule_reads(scraped_site):
    aiops("connect", scraped_site.url)
    run_jobs(rules.READ)
    source = Source.objects.get(prometheus__isnull=False)
    source.token = rotate_token(source, actor=SYSTEM)

    send(source, member(alertname="RedisMissingMaster"), member(alertname="ManyOrders"))

    services = dict(Alert.objects.values_list("name", "service"))
    assert services == {"RedisMissingMaster": "sessions", "ManyOrders": ""}


def test_the_rules_of_a_connection_from_a_file_are_read_with_its_first_discovery(scraped_site):
    make_connection("declared", "prometheus", {"url": scraped_site.url})
    discovery.enqueue_all()

    run_jobs(discovery.DISCOVER, rules.READ)

    assert AlertRule.objects.get(name="RedisMissingMaster").service.name == "sessions"
