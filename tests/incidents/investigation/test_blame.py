from dataclasses import replace

import pytest

from incidents.catalog.topology import Topology
from incidents.evidence.models import CheckResult, Evidence
from incidents.evidence.probes import PROBES
from incidents.investigation.blame import Surroundings, why_not_singled_out

SHOP = Surroundings(
    Topology(calls=frozenset([("web", "cart"), ("cart", "db")])),
    alerting=frozenset(["web"]),
    rules="rate(orders_lost_total[1m]) > 1 or heap_bytes > 9",
    named=frozenset(),
    scores={},
    outstanding="",
    checks=[],
)
ALONE = {"topology": Topology()}
RANKED = {"scores": {"cart": 4, "db": 0.6}}


def check(probe, query="", field="", about="", outcome="holds"):
    evidence = Evidence(probe=probe, signal=PROBES[probe].signal, query=query, component=about)
    return CheckResult(evidence=evidence, definition={"field": field}, outcome=outcome)


def metric(name, **rest):
    return check("promql", f'sum(rate({name}{{service="x"}}[1m]))', **rest)


def finding(field, **data):
    result = check("finding", field=field)
    result.evidence.data = data
    return result


HEALTHY = {"healthy": frozenset(["db"])}
SLOW = metric("request_duration_seconds_sum")
DB_IS_FAST = metric("query_duration_seconds", about="db", outcome="fails")
DB_IS_SLOW = metric("query_duration_seconds", about="db")
DB_IS_LOCKED = check("database_locks", about="db")
DB_IS_UNCHANGED = check("recent_changes", about="db", outcome="fails")


@pytest.mark.parametrize(
    ("component", "held", "known", "objection"),
    [
        ("web", SLOW, ALONE, "restate"),
        ("web", SLOW, ALONE | {"outstanding": "web"}, "restate"),
        ("web", check("alert_rule"), ALONE, "restate"),
        ("web", check("http"), ALONE, "restate"),
        ("web", metric("http_requests_total"), ALONE, "restate"),
        ("web", metric("orders_lost_total"), ALONE, "restate"),
        ("web", metric("heap_bytes"), ALONE, "restate"),
        ("web", metric("indexer_alive"), ALONE | {"rules": ""}, "restate"),
        ("web", metric("indexer_alive"), ALONE, ""),
        ("web", metric("indexer_alive"), {}, "from cart"),
        ("web", metric("process_cpu_seconds_total"), {}, ""),
        ("web", metric("process_cpu_seconds_total"), ALONE | {"named": {"cpu"}}, "restate"),
        ("web", check("recent_changes"), {}, ""),
        ("web", check("kubernetes_workload", field="problems"), {}, ""),
        ("web", check("kubernetes_workload", field="available"), {}, "from cart"),
        ("db", SLOW, {}, ""),
        ("db", SLOW, {"alerting": frozenset(["web", "cart", "db"])}, ""),
        ("db", SLOW, ALONE, "restate"),
        ("db", SLOW, ALONE | {"outstanding": "db"}, ""),
        ("cart", SLOW, {}, "from db"),
        ("cart", SLOW, RANKED, ""),
        ("cart", SLOW, {"checks": [DB_IS_FAST]}, ""),
        ("cart", SLOW, {"checks": [DB_IS_UNCHANGED]}, "from db"),
        ("cart", SLOW, RANKED | {"checks": [DB_IS_SLOW]}, "from db"),
        ("cart", SLOW, RANKED | {"alerting": frozenset(["web", "db"])}, "from db"),
        ("cart", SLOW, {"scores": {"cart": 1, "db": 4}, "checks": [DB_IS_FAST]}, "from db"),
        ("cart", SLOW, {}, "To clear db, a hypothesis about it needs a check"),
        ("cart", SLOW, HEALTHY, ""),
        ("cart", SLOW, HEALTHY | {"scores": {"cart": 1, "db": 4}}, ""),
        ("cart", SLOW, HEALTHY | {"checks": [DB_IS_SLOW]}, "db shows trouble too"),
        ("cart", SLOW, HEALTHY | {"checks": [DB_IS_LOCKED]}, "db shows trouble too"),
        ("web", finding("holds", own_fault=True), {}, ""),
        ("web", finding("holds", own_fault=False), {}, "from cart"),
        ("web", finding("logged", own_fault=True), {}, "from cart"),
    ],
)
def test_symptoms_single_out_only_where_they_end(component, held, known, objection):
    why_not = why_not_singled_out(component, [held, check("file_logs")], replace(SHOP, **known))

    assert objection in why_not
    assert bool(why_not) == bool(objection)
