import pytest

from incidents.catalog.topology import Topology
from incidents.evidence.models import CheckResult, Evidence
from incidents.investigation.confidence import confidence
from incidents.investigation.witnesses import witnesses
from tests.support.probing import make_connection, make_target

SHOP = Topology(
    calls=frozenset([("web", "orders"), ("web", "cache")]),
    placements=frozenset([("orders", "db1"), ("orders", "box"), ("cache", "box")]),
    host_aliases={"10.0.0.3": "db1"},
)


def logged(line, by="web", sought="refused"):
    evidence = Evidence(probe="file_logs", signal="log", component=by, values={"text": line})
    definition = {"field": "text", "op": "contains", "value": sought}
    return CheckResult(evidence=evidence, definition=definition, outcome="holds")


@pytest.mark.parametrize(
    ("check", "counts"),
    [
        (logged('ERROR connection to "10.0.0.3", port 5432 refused'), True),
        (logged("ERROR db1:5432 refused"), True),
        (logged("ERROR http://orders/v1 refused"), True),
        (logged("ERROR box:8090 refused"), True),
        (logged("ERROR box:6379 refused"), False),
        (logged("ERROR 10.0.0.31 refused"), False),
        (logged("ERROR GET /orders refused"), False),
        (logged("ERROR cache refused\nERROR db1 is slow"), False),
        (logged("connected to db1", sought="db1"), False),
        (logged("ERROR db1:5432 refused", by="cache"), False),
    ],
)
def test_a_callers_error_counts_if_it_names_the_server(db, check, counts):
    connection = make_connection("orders", "http", {"url": "http://box:8090"})
    make_target("orders", "endpoint", connection, service="orders")

    found = witnesses("orders", [check], SHOP)

    assert confidence([check], "orders", reviewed=False, witnesses=found).value == 0.55 * counts
