"""Several clusters behind one address. A real Prometheus answers, dressed as Thanos Query."""

from datetime import timedelta
from urllib.parse import parse_qsl

import httpx2
import pytest

from aiops.core import clock
from incidents.alerts.scope import scope_for
from incidents.investigation.models import InvestigationSettings, RankerQuery
from incidents.investigation.ranker.live import live_case
from tests.support.alerts import fire
from tests.support.probing import make_connection, observe
from tests.support.prometheus import query, running_prometheus
from tests.support.servers import wait_until
from tests.support.webserver import web_server

pytestmark = pytest.mark.xdist_group("thanos")

RULES = [
    {"alert": "Errors", "expr": "errors > 10"},
    {"alert": "Mean", "expr": "avg by (service) (errors) > 30"},
    {"alert": "Lost", "expr": "only_in_us > 10"},
]
EXTERNAL = {"eu": {"cluster": "eu", "shard": "1"}, "us": {"cluster": "us", "shard": "2"}}
# No store lists it.
LIVE, STAGING = ({"deployment_environment": name} for name in ("live", "staging"))


class Thanos:
    def __init__(self, url):
        self.url, self.extra, self.rule_labels = url, {}, {}

    def answer(self, request):
        if request.path == "/api/v1/stores":
            stores = [{"name": name, "labelSets": [each]} for name, each in EXTERNAL.items()]
            return 200, {"status": "success", "data": {"sidecar": stores}}
        asked = request.query | dict(parse_qsl(request.body.decode()))
        answer = httpx2.get(self.url + request.path, params=asked).json()
        if request.path == "/api/v1/rules":
            # A sidecar adds its external labels to those of each rule.
            for rule in answer["data"]["groups"][0]["rules"]:
                rule["labels"] = self.rule_labels
        return 200, answer | self.extra


@pytest.fixture(scope="module")
def clusters(tmp_path_factory):
    with (
        web_server(lambda _: (200, 'errors{service="cart"} 50\n')) as eu,
        web_server(lambda _: (200, 'errors{service="cart"} 2\nonly_in_us 1\n')) as us,
    ):
        jobs = {
            "shop": [(eu.address, EXTERNAL["eu"] | LIVE), (us.address, EXTERNAL["us"] | STAGING)]
        }
        with running_prometheus(tmp_path_factory.mktemp("thanos"), jobs, RULES) as url:
            wait_until(lambda: len(query(url, "errors")) == 2, "a scrape of both")
            yield url


@pytest.fixture
def thanos(clusters, db):
    thanos = Thanos(clusters)
    with web_server(thanos.answer) as server:
        make_connection("thanos", "prometheus", {"url": server.url})
        yield thanos


def firing(name, **labels):
    scope = {"labels": {"alertname": name, "service": "cart"} | labels}
    return observe("alert_rule", scope).values["firing"]


@pytest.mark.parametrize("in_rule", [False, True])
@pytest.mark.parametrize("label", ["cluster", "shard"])
def test_a_rule_is_judged_on_the_alerts_own_cluster(thanos, label, in_rule):
    seen = {}
    for name, external in EXTERNAL.items():
        own = {label: external[label]}
        thanos.rule_labels = own if in_rule else {}
        seen[name] = [firing(rule, **own) for rule in ("Errors", "Mean", "Lost")]

    assert seen == {"eu": [True, True, None], "us": [False, False, False]}


@pytest.mark.parametrize(("cluster", "value"), [("eu", 50), ("us", 2), ("silent", None), ("", 52)])
def test_a_check_reads_only_the_alerts_own_cluster(thanos, cluster, value):
    scope = {"labels": {"cluster": cluster}}
    assert observe("promql", scope, query="sum(errors)").values["value"] == value


def test_any_label_that_names_an_environment_confines(thanos):
    assert observe("promql", {"labels": STAGING}, query="sum(errors)").values["value"] == 2
    assert [firing("Mean", **labels) for labels in (LIVE, STAGING)] == [True, False]


@pytest.mark.parametrize(("labels", "value"), [({"shard": "1"}, 50), (STAGING, 2)])
def test_the_ranker_reads_only_the_alerts_own_series(thanos, source, labels, value):
    pace = {"ranker_step": timedelta(seconds=1), "ranker_history": timedelta(minutes=1)}
    InvestigationSettings.objects.update_or_create(pk=1, defaults=pace)
    RankerQuery.objects.create(name="errors", metric="errors", query="sum by (service) (errors)")
    incident = fire(source, service="cart", **labels).incident

    case = live_case(incident, scope_for(incident)).case

    column = [series.metric for series in case.series].index("errors")
    assert {each for each in case.values[:, column] if each > 0} == {value}


def test_a_check_may_name_another_cluster(thanos):
    scope = {"labels": {"cluster": "eu"}}
    assert observe("promql", scope, query='errors{cluster="us"}').values["value"] == 2


@pytest.mark.parametrize("extra", [{"warnings": ["receive series: EOF"]}, {"isPartial": True}])
def test_a_partial_answer_proves_nothing(thanos, extra):
    thanos.extra = extra
    scope = {"labels": {"alertname": "Errors", "cluster": "us"}, "since": clock.now()}

    for evidence in observe("alert_rule", scope), observe("promql", scope, query="errors"):
        assert "only a partial answer" in evidence.error
        assert evidence.values == {}


def test_a_remark_on_the_query_is_no_partial_answer(thanos):
    thanos.extra = {"warnings": ["PromQL info: metric might not be a counter"]}
    assert firing("Errors", cluster="us") is False
