"""A server is not blamed for its caller's fault, and a symptom is not confirmed as a cause."""

from dataclasses import replace

import pytest

from aiops.connectors.errors import UnreachableError
from incidents.catalog.resource import Resource
from incidents.investigation.look.explanation import explain
from incidents.investigation.look.log_signs import sign_in
from incidents.investigation.look.question import Logged, Source, State
from incidents.investigation.look.replicas import Replica
from incidents.investigation.look.sight import Complaint, Sight
from incidents.investigation.look.signs import Harm, Tier
from tests.support.looks import (
    NOW,
    ONSET,
    blamed,
    explained,
    failing,
    finding,
    looked,
    process,
    repeated,
    server,
)

CALLS = [("shop", "db")]
RELEASE = finding("shop", "bad release", Harm.CHANGE, -20, ["change"], confirms="corroborated")
FULL = finding("db", "connections exhausted", depth=3, by_clients="load")
DENIED = 'psycopg.OperationalError: FATAL: password authentication failed for user "shop"'


def test_a_release_whose_service_holds_the_connections_is_the_cause():
    found = explained(failing("web"), RELEASE, replace(FULL, holder="shop"))

    assert blamed(found) == ("shop", "bad release", True)


@pytest.mark.parametrize(
    ("known", "confirmed"),
    [({}, False), ({"cleared": frozenset({"shop"})}, True), ({"holder": "reports"}, True)],
)
def test_a_full_server_is_not_confirmed_while_a_new_release_may_have_filled_it(known, confirmed):
    found = explained(failing("web"), RELEASE, replace(FULL, **known))

    assert blamed(found) == ("db", "connections exhausted", confirmed)
    assert found.suspect == (None if confirmed else RELEASE)


def test_a_server_whose_own_setting_changed_is_not_put_down_to_a_release():
    lowered = finding("db", "setting changed", Harm.CHANGE, signals=["change"])

    assert blamed(explained(failing("web"), RELEASE, FULL, lowered))[::2] == ("db", True)


def test_a_release_is_not_confirmed_for_a_refusal_that_the_server_may_have_caused():
    error = (0, "ERROR Exception on /checkout")
    shop = process("shop", "app1", error, *repeated(DENIED), released_at=ONSET - 10)

    found, told = looked(shop, server("db", "db1", "postgresql", 5432), calls=CALLS)

    assert blamed(found) == ("shop", "bad release", False)
    assert "refuses the login of shop" in told.summary


def test_a_dependency_that_no_log_mentions_is_not_confirmed_for_a_bug():
    line = Logged("shop", 30, ONSET, NOW, "KeyError: 'price'")
    bug = finding("shop", "new error", signals=["log"], depth=1, downstream=True, logged=(line,))

    assert not explained(failing("web"), bug, finding("db", "read-only")).confirmed


@pytest.mark.parametrize(
    "line",
    [
        "psycopg.OperationalError: connection to db1:5432 timed out",
        "psycopg.errors.ReadOnlySqlTransaction: cannot execute UPDATE in a read-only transaction",
        "psycopg.OperationalError: server does not support SSL, but SSL was required",
    ],
)
def test_what_fails_for_one_replica_only_is_that_replicas_fault(line):
    db, well = server("db", "db1", "postgresql", 5432), process("shop", "app1", (1, "INFO ok"))

    one, told = looked(well, process("shop", "app2", *repeated(line)), db, calls=CALLS)
    both, _ = looked(*(process("shop", it, *repeated(line)) for it in "ab"), db, calls=CALLS)

    assert blamed(one) == ("shop", "replica misconfigured", False) and "app2" in told.summary
    assert both.cause.component == "db"


def test_a_program_that_dies_of_its_database_is_not_the_cause():
    shop = process("shop", "app1", (-3, DENIED), running=0, exited=1, exit_code=1)

    found, _ = looked(shop, server("db", "db1", "postgresql", 5432), alert="ShopDown", calls=CALLS)

    assert blamed(found)[:2] == ("db", "authentication fails")


def test_a_server_that_runs_on_another_port_is_not_called_down():
    def refuse():
        raise UnreachableError("Cannot connect to db: Connection refused")

    shop = process("shop", "app1", *repeated("ERROR connection to db1:5432: Connection refused"))
    running = process("db", "db1", port=5433, started_at=ONSET - 5)

    found, told = looked(
        shop, running, server("db", "db1", "postgresql", 5432, refuse), calls=CALLS
    )

    assert blamed(found) == ("db", "not listening", False) and "port 5433" in told.summary


def test_an_error_that_no_sign_knows_still_leads_to_the_server_whose_client_raised_it():
    line = "pymysql.err.OperationalError: (1644, 'Stocktake in progress')"
    shop = process("shop", "app1", *repeated(line))

    found, told = looked(shop, server("db", "db1", "mysql", 3306), calls=CALLS)

    assert blamed(found) == ("db", "statements rejected", False) and "Stocktake" in told.summary


def test_an_error_page_is_read_as_a_clients_error():
    state = State(error_page="400 No required SSL certificate was sent")
    web = Source("web", "endpoint", Resource(service="web"), lambda: state, address=("web1", 443))

    assert looked(web, on="web")[0].cause.failure_mode == "client certificate required"


@pytest.mark.parametrize("page", ["403 Forbidden", "401 Unauthorized", "429 Too Many Requests"])
def test_an_error_page_says_nothing_of_a_callers_credentials_or_quota(page):
    state = State(error_page=page)
    web = Source("web", "endpoint", Resource(service="web"), lambda: state, address=("web1", 443))

    assert looked(web, on="web")[0].cause is None


@pytest.mark.parametrize(("service", "cause"), [("shop", "cache"), ("stock", "db")])
def test_of_two_faults_and_no_known_calls_each_service_gets_its_own(service, cause):
    services = [replace(failing(it), tier=Tier.SERVICE) for it in ("shop", "stock")]
    cache = finding("cache", "memory limit reached", clients=frozenset({"shop"}))
    alert = Complaint("HighErrorRate", Resource(service=service), {}, frozenset({service}))

    found = explain(Sight(NOW, ONSET, 120, [alert], [*services, cache, finding("db", "read-only")]))

    assert found.cause.component == cause and not found.traced


# As OpenJDK 17 and Node.js wrote them.
@pytest.mark.parametrize(
    ("line", "failure_mode"),
    [
        ("java.net.ConnectException: Connection refused", "service down"),
        ("java.net.SocketTimeoutException: Read timed out", "not responding"),
        ("java.net.BindException: Address already in use", "port in use"),
        ("java.lang.ClassNotFoundException: org.Gone", "code does not load"),
        ("java.lang.OutOfMemoryError: Java heap space", "out of memory"),
        ("Error: connect ECONNREFUSED 127.0.0.1:19539", "service down"),
        (
            "FATAL ERROR: Reached heap limit Allocation failed - JavaScript heap out of memory",
            "out of memory",
        ),
    ],
)
def test_the_errors_of_other_runtimes_are_known(line, failure_mode):
    assert sign_in(line, Replica(Resource(service="shop"))).sign.failure_mode == failure_mode


def test_a_server_that_refuses_several_users_is_not_confirmed_as_one_wrong_password():
    def refuse():
        raise UnreachableError(DENIED.replace('"shop"', '"reader"'))

    shop = process("shop", "app1", *repeated(DENIED))

    found, _ = looked(shop, server("db", "db1", "postgresql", 5432, refuse), calls=CALLS)

    assert blamed(found) == ("db", "authentication fails", False)
    assert "several users (reader, shop)" in found.cause.sentence


@pytest.mark.parametrize(("serving", "cause"), [((), "relay"), (("mailer",), "queue")])
def test_a_backlog_is_put_down_to_what_its_consumer_cannot_reach(serving, cause):
    backlog = finding("queue", "queue backlog", Harm.RISK, upstream=True, about="backlog")
    line = Logged(by="mailer", line="refused", count=9, first=ONSET, last=NOW)
    relay = finding("relay", "service down", signals=["log"], logged=(line,))
    known = {"calls": frozenset({("mailer", "queue")}), "serving": frozenset(serving)}

    found = explained(backlog, relay, alert="Backlog", on="queue", **known)

    assert found.cause.component == cause


@pytest.mark.parametrize(("job", "cause"), [("shop", "prometheus"), ("other", None)])
def test_missing_series_are_put_down_to_the_prometheus_that_dropped_their_job(job, cause):
    dropped = finding("prometheus", "targets dropped", Harm.RISK, about="absent")
    dropped = replace(dropped, tier=Tier.MONITORING, labels={"scrape_job": job})
    alert = Complaint("Gone", Resource(service="shop"), {"job": "shop"}, rule="absent(up)")

    found = explain(Sight(NOW, ONSET, 120, [alert], [dropped]))

    assert (found.cause and found.cause.component) == cause


def only_the_proxy_complains(**more):
    line = Logged(by="web", line="upstream timed out", count=25, first=ONSET, last=NOW)
    hangs = finding("shop", "not responding", **{"signals": ["log"], "logged": (line,)} | more)
    edited = finding("web", "configuration changed", Harm.CHANGE, -5, ["change"])
    return failing("web"), hangs, edited


def test_a_proxy_that_was_just_reconfigured_is_blamed_for_errors_that_only_it_logs():
    found = explained(*only_the_proxy_complains())

    assert blamed(found) == ("web", "configuration changed", False)


def test_a_service_that_shows_the_fault_itself_is_blamed_whatever_its_proxy_did():
    found = explained(*only_the_proxy_complains(signals=["log", "state"]))

    assert blamed(found)[:2] == ("shop", "not responding")
