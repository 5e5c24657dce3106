from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from incidents.investigation.look.question import Logged
from incidents.investigation.look.signs import Harm, knowledge
from tests.support.looks import CALLS, ONSET, blamed, explained, failing, finding


def test_the_deepest_finding_that_accounts_for_the_others_is_the_cause():
    pool = finding("shop", "connection pool exhausted", downstream=True)

    found = explained(failing("web"), failing("shop"), pool, finding("db", "blocked queries"))

    assert blamed(found) == ("db", "blocked queries", True)
    assert len(found.effects) == 3


def test_with_no_calls_known_the_database_is_a_likely_cause_only():
    found = explained(failing("web"), finding("db", "read-only"), calls=frozenset())

    assert blamed(found) == ("db", "read-only", False)


def test_what_the_service_does_not_depend_on_is_only_also_noticed():
    found = explained(failing("web"), finding("reports", "read-only"))

    assert blamed(found) == ("web", "requests fail", False)
    assert [it.component for it in found.others] == ["reports"]


def test_an_alert_that_nothing_leads_to_gets_what_broke_in_a_caller_as_a_likely_cause():
    refusing, elsewhere = finding("web", "request too large"), finding("reports", "read-only")
    on_shop = {"alert": "NoSales", "on": "shop", "calls": CALLS | {("reports", "mail")}}

    assert blamed(explained(refusing, **on_shop)) == ("web", "request too large", False)
    assert explained(elsewhere, **on_shop).cause is None
    assert explained(replace(refusing, since=ONSET - 3000), **on_shop).cause is None


def test_a_service_is_left_idle_by_its_callers_change_and_not_by_an_error_below_it():
    idle = finding("shop", "no traffic", Harm.SYMPTOM, about="idle")
    change = finding("web", "configuration changed", Harm.CHANGE, signals=["change"])
    error = finding("db", "new error", signals=["log"], confirms="never", depth=1)

    found = explained(idle, change, error, alert="ReplicaIdle", on="shop")

    assert blamed(found) == ("web", "configuration changed", False)


def test_what_was_so_long_before_is_never_the_cause_of_another_alert():
    old = finding("db", "connections exhausted", after=-3000, about="connection")

    assert explained(failing("web"), old).old == [old]
    assert explained(old, alert="TooManyConnections", on="db").cause == old


def test_a_risk_explains_only_the_alert_that_is_about_it():
    risk = finding("web", "certificate expiring", Harm.RISK, about="cert")
    stopped = finding("cache", "process stopped")

    assert explained(risk, stopped, failing("web")).cause == stopped
    assert blamed(explained(risk, stopped, alert="CertExpiry")) == (
        "web",
        "certificate expiring",
        True,
    )


def test_a_dependency_is_not_confirmed_for_a_service_whose_requests_go_well():
    found = explained(finding("db", "read-only"), alert="Odd", on="shop", serving={"shop"})

    assert blamed(found) == ("db", "read-only", False)


def test_a_release_is_confirmed_only_if_the_service_itself_complains():
    release = finding(
        "shop", "bad release", Harm.CHANGE, signals=["change"], confirms="corroborated"
    )
    error = finding("shop", "new error", signals=["log"], depth=1, explained_by=("bad release",))
    both = failing("web"), failing("shop"), release

    assert blamed(explained(*both)) == ("shop", "bad release", False)
    assert blamed(explained(*both, error)) == ("shop", "bad release", True)
    assert explained(*both, error, finding("db", "read-only")).cause.component == "db"


def test_a_deeper_finding_on_the_same_replica_displaces_that_it_is_down():
    down = finding("web", "service down", depth=1, about="down", confirms="corroborated")
    why = finding("web", "configuration does not load", signals=["log"], depth=3)

    assert blamed(explained(down, alert="WebDown")) == ("web", "service down", False)
    assert blamed(explained(down, why, alert="WebDown")) == ("web", why.failure_mode, True)


def test_a_release_that_came_after_the_error_is_not_confirmed():
    release = finding("shop", "bad release", Harm.CHANGE, 150, ["change"], confirms="corroborated")
    error = finding("shop", "new error", signals=["log"], depth=1, explained_by=("bad release",))

    assert not explained(failing("web"), failing("shop"), release, error).confirmed


def test_a_fault_that_a_person_reports_ten_minutes_late_is_not_old():
    fault = finding("db", "read-only", after=-600)

    found = explained(replace(failing("web"), since=ONSET - 590), fault, alert="Cannot pay")

    assert blamed(found) == ("db", "read-only", True)


FINDINGS = st.lists(
    st.builds(
        finding,
        st.sampled_from(["web", "shop", "cache", "db", "reports"]),
        st.sampled_from(["requests fail", "slow responses", "new error", "bad release", "a", "b"]),
        st.sampled_from(Harm),
        st.sampled_from([-3000, -60, 0, 60]),
        st.sets(st.sampled_from(["metric", "state", "log"]), min_size=1),
        depth=st.integers(1, 3),
        downstream=st.booleans(),
    ),
    max_size=8,
)


@given(FINDINGS, st.booleans())
def test_no_old_finding_is_the_cause_even_where_services_call_each_other(findings, in_a_circle):
    found = explained(*findings, calls=CALLS | {("db", "web")} if in_a_circle else CALLS)

    assert found.cause is None or found.cause.since > ONSET - 120
    assert all(it in findings for it in (*found.effects, *found.others, *found.old))


@given(FINDINGS)
def test_log_text_alone_never_confirms(findings):
    assert not explained(*(replace(it, signals=frozenset({"log"})) for it in findings)).confirmed


def test_no_call_is_guessed_between_two_services_whose_callers_are_declared():
    calls = frozenset({("web", "shop"), ("reports", "db")})

    found = explained(failing("web"), failing("shop"), finding("db", "read-only"), calls=calls)

    assert found.cause.component == "shop"


def test_an_alert_about_something_else_is_not_traced_to_whatever_is_broken():
    broken, unknown = finding("db", "process stopped"), {"on": "shop", "calls": frozenset()}

    assert explained(broken, alert="BackupTooOld", **unknown).cause is None
    guessed = explained(broken, **unknown)
    assert (guessed.cause, guessed.traced) == (broken, False)
    assert explained(broken, failing("shop"), **unknown).traced


def test_an_error_that_was_logged_long_before_is_no_effect_and_no_evidence():
    full = finding("shop", "disk full", depth=3, confirms="corroborated")
    chronic = finding("shop", "file missing", after=-900, signals=["log"])

    found = explained(failing("shop"), full, chronic, on="shop")

    assert blamed(found) == ("shop", "disk full", False)
    assert found.old == [chronic] and chronic not in found.effects


def test_a_release_that_explains_no_alert_does_not_displace_what_the_alert_shows():
    leak = finding("shop", "memory leak", Harm.RISK, about="memory")
    release = finding("shop", "bad release", Harm.CHANGE, signals=["change"])
    slow = finding("shop", "slow responses", Harm.SYMPTOM, depth=0, about="slow")
    logged = (Logged("shop", 9, ONSET, ONSET + 60, "No such file"),)
    error = finding("shop", "file missing", signals=["log"], logged=logged, confirms="never")
    error = replace(error, explained_by=("bad release",))

    found = explained(leak, release, slow, error, alert="HighMemoryUse", on="shop")

    assert found.cause == leak


def test_a_4xx_follows_from_a_callers_new_configuration_sooner_than_from_a_schema():
    proxy = finding("web", "configuration changed", Harm.CHANGE, after=-3, depth=1)
    schema = finding("db", "schema or rights changed", Harm.CHANGE, after=-40, depth=1)
    (sign,) = [
        it for it in knowledge()["application"].signs if it.failure_mode == "requests refused"
    ]
    told = {
        "about": sign.about,
        "explained_by": tuple(sign.explained_by),
        "upstream": sign.upstream,
    }
    refused = finding("shop", sign.failure_mode, sign.harm, depth=0, **told)

    found = explained(proxy, schema, refused, alert="ClientErrors", on="shop")

    assert (found.cause, found.confirmed) == (proxy, False)


@pytest.mark.parametrize(("after", "is_blamed"), [(-200, True), (-900, False)])
def test_with_nothing_newer_a_store_that_broke_minutes_before_is_the_likely_cause(after, is_blamed):
    full = finding("cache", "memory limit reached", after=after, depth=3)

    found = explained(full, on="shop")

    assert (found.cause == full, found.confirmed) == (is_blamed, False)
