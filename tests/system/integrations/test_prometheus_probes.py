"""Against a real Prometheus, which scrapes figures that the tests set."""

import time
from datetime import timedelta

import pytest

from aiops.connectors import quoting
from aiops.connectors.health import try_connection
from aiops.core import clock
from incidents.catalog.models import Service
from tests.support.probing import make_connection, observe
from tests.support.prometheus import query, running_prometheus
from tests.support.servers import wait_until
from tests.support.webserver import web_server

pytestmark = pytest.mark.xdist_group("prometheus probes")

ODD = "a.b\"} or vector(1) # \\ 'é"
RULES = [
    {"alert": "Slow", "expr": "latency > 10", "labels": {"severity": "warning"}},
    {"alert": "Slow", "expr": "latency > 100", "labels": {"severity": "critical"}},
    {
        "alert": "Errors",
        "expr": 'sum by (service) (requests{code=~"5\\\\d."}) / sum by (service) (requests) > 0.1',
    },
    {"alert": "Missing", "expr": 'absent(heartbeat{service="beat"})'},
    {"alert": "Restarting", "expr": "restarts > 3"},
]


class Figures:
    def __init__(self):
        self.series, self.scrapes = {}, 0

    def page(self, request):
        self.scrapes += 1
        lines = [f"{name} {value}\n" for name, value in self.series.copy().items() if value != ""]
        return 200, f"scrapes {self.scrapes}\n{''.join(lines)}", {"Content-Type": "text/plain"}

    def set(self, series):
        """An empty value takes a series away. Returns once Prometheus has seen it all."""
        self.series |= series
        seen = self.scrapes + 1
        wait_until(lambda: query(self.url, f"scrapes > {seen}"), "a scrape")


@pytest.fixture(scope="module")
def scraped(tmp_path_factory):
    figures = Figures()
    with web_server(figures.page) as exporter:
        jobs = {"shop": [exporter.url.removeprefix("http://")]}
        folder = tmp_path_factory.mktemp("prometheus")
        with running_prometheus(folder, jobs, RULES) as figures.url:
            yield figures


@pytest.fixture
def figures(scraped, db):
    scraped.connection = make_connection("prometheus", "prometheus", {"url": scraped.url + "/"})
    return scraped


def rule(name, scope=None, **labels):
    return observe("alert_rule", {"labels": {"alertname": name} | labels} | (scope or {}))


def test_a_query_gives_its_value_a_chart_and_the_service_that_it_is_about(figures):
    Service.objects.bulk_create([Service(name="cart"), Service(name="pay")])
    figures.set({'queue{service="cart"}': 4, 'queue{service="pay"}': 6})

    one = observe("promql", query='queue{service="${service}"}')
    both = observe("promql", query="queue", reduce="sum")
    forged = observe("promql", query='label_replace(sum(queue), "service", "cart", "", "")')

    assert (one.values["value"], one.component, one.shape) == (4, "cart", "chart")
    assert (both.values, both.component) == ({"value": 10, "series": 2}, "")
    assert (forged.values["value"], forged.component) == (10, "")
    assert observe("promql", query="vector(3)").data["series"][0]["points"][-1][1] == 3
    assert observe("find_metrics", words="QUE").data["rows"] == [["queue"]]
    assert try_connection(figures.connection).ok


@pytest.mark.parametrize("expression", ["no_such_metric", "vector(0) / 0", "vector(1) / 0"])
def test_no_series_nan_and_infinity_are_no_data(figures, expression):
    evidence = observe("promql", query=expression)

    assert (evidence.error, evidence.values["value"]) == ("", None)


def test_a_sample_from_before_the_fix_is_no_data(figures):
    fixed = clock.now()
    figures.set({"stuck": f"1 {int(time.time() * 1000) - 10_000}", "moving": 1})

    def value(expression):
        return observe("promql", {"not_before": fixed}, query=expression).values["value"]

    assert observe("promql", query="sum(stuck)").values["value"] == 1
    assert value("sum(stuck)") is None
    assert value("sum(moving) + sum(stuck)") is None
    assert value("no_such_metric or vector(0)") is None
    assert value("max_over_time(moving[1m])") == 1


@pytest.mark.parametrize("matcher", ['="${labels.x}"', '=~"${labels.x}"', "=~'${labels.x}|none'"])
def test_a_label_value_stays_text_in_a_query(figures, matcher):
    look_alike = ODD.replace(".", "X")
    figures.set({f"odd{{x={quoting.string(ODD)}}}": 5, f"odd{{x={quoting.string(look_alike)}}}": 9})
    scope = {"labels": {"x": ODD}, "not_before": clock.now() - timedelta(minutes=1)}

    evidence = observe("promql", scope, query=f"odd{{x{matcher}}}")

    assert evidence.values == {"value": 5, "series": 1}


def test_a_bad_query_is_evidence_with_the_servers_reason(figures):
    assert "parse error" in observe("promql", query="sum(").error
    assert "between quotes" in observe("promql", {"labels": {"x": ODD}}, query="${labels.x}").error


def test_a_range_compares_the_incident_with_the_time_before(figures):
    since = clock.now() - timedelta(minutes=5)
    step_up = f"vector(2) + 6 * (time() >= bool {since.timestamp()})"

    values = observe("promql_range", {"since": since}, query=step_up).values

    assert values == {"ratio": 4, "before": 2, "during": 8, "min": 2, "max": 8, "last": 8}


def test_a_rule_is_followed_from_its_baseline_through_firing_to_recovery(figures):
    figures.set({'latency{service="a"}': 2, 'latency{service="other"}': 500})
    scope = {"since": clock.now()}
    figures.set({'latency{service="a"}': 50})

    assert rule("Slow", scope, service="a", severity="warning").values["firing"] is True
    assert rule("Slow", scope, service="a", severity="critical").values["firing"] is False

    scope["not_before"] = clock.now()
    figures.set({'latency{service="a"}': 4})
    assert rule("Slow", scope, service="a", severity="warning", region="external").values == {
        "firing": False,
        "has_rule": True,
        "value": 4,
        "threshold": 10,
        "baseline": 2,
        "recovery": 0.75,
        "window": 0,
        "lingering": False,
        "keeps_rules": True,
    }


def test_a_rule_whose_series_is_gone_nan_or_old_has_not_recovered(figures):
    fixed = clock.now()
    figures.set({'latency{service="gone"}': 50, 'latency{service="well"}': 1})
    old = f"1 {int(time.time() * 1000) - 30_000}"
    figures.set({'latency{service="gone"}': "", 'latency{service="nan"}': "NaN"})
    figures.set({'latency{service="old"}': old})

    firing = {
        service: rule("Slow", {"not_before": fixed}, service=service).values["firing"]
        for service in ("gone", "nan", "old", "well")
    }

    assert firing == {"gone": None, "nan": None, "old": None, "well": False}


def test_an_error_share_recovers_without_error_series_only_if_there_is_traffic(figures):
    good, bad = 'requests{service="s",code="200"}', 'requests{service="s",code="503"}'
    for series, firing in [({good: 5, bad: 5}, True), ({bad: ""}, False), ({good: 0}, None)]:
        figures.set(series)
        assert rule("Errors", service="s").values["firing"] is firing


def test_an_absence_has_recovered_once_the_series_is_back(figures):
    assert rule("Missing", service="beat").values["firing"] is True
    figures.set({'heartbeat{service="beat"}': 1})
    assert rule("Missing", service="beat").values["firing"] is False


def test_a_replaced_pod_is_judged_by_its_successors(figures):
    successor, stranger = 'restarts{pod="cart-5f7d8c9b6-q2x4z"}', 'restarts{pod="pay-6d4b7-x2x4z"}'
    for series, firing in [({stranger: 0}, None), ({successor: 9}, True), ({successor: 0}, False)]:
        figures.set(series)
        assert rule("Restarting", pod="cart-7c9f6d5b8-zk2lp").values["firing"] is firing


def test_a_rule_comes_from_prometheus_and_never_from_the_alert(figures):
    values = rule("Unheard", expr="vector(0) > 1").values

    assert (values["has_rule"], values["firing"]) == (False, None)


def test_the_chart_of_a_rule_ends_with_the_value_that_was_judged(figures):
    figures.set({'latency{service="chart"}': 50})
    figures.set({'latency{service="chart"}': 2})

    evidence = rule("Slow", service="chart", severity="warning")

    (line,) = evidence.data["series"]
    assert list(line["points"][-1]) == [evidence.at.timestamp(), 2]
