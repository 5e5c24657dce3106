"""A thing that is registered twice is reserved, cooled down and broken off as one."""

import pytest

from aiops.connectors.errors import ConnectorError
from incidents.catalog.models import Host
from incidents.catalog.target_identity import overlap, registered_identity
from incidents.states import Status
from remediation.actions.base import NotAppliedError
from remediation.policy import controls
from tests.support.fixes import FIXING, allow_unattended, diagnosed, fresh, set_policy, turn
from tests.support.jobs import run_jobs
from tests.support.targets import folder, target


def fail_with(error):
    def interfere():
        raise error

    return interfere


@pytest.fixture
def twins(dials):
    allow_unattended()
    dials.add("cart")
    dials.add("basket", same_as="cart")
    dials.add("search")
    return dials


def fixed(name):
    incident = diagnosed(turn(name, provable=False))
    run_jobs(*FIXING)
    return fresh(incident)


def test_a_cooldown_holds_under_the_other_name(twins):
    fixed("cart")
    reason = str(fixed("basket").plans.get().decisions.get())

    assert "basket (as cart) was acted on within its cooldown" in reason
    assert fixed("search").status == Status.RESOLVED
    assert twins.record == ["turn cart 1", "turn search 1"]


def test_a_reservation_holds_under_the_other_name(twins):
    set_policy(cooldown="0")
    twins.at("after", "turn cart 1", fail_with(ConnectorError("Timed out.")))
    first = fixed("cart")

    assert f"basket (as cart) is reserved by incident #{first.pk}" in fixed("basket").status_reason
    assert twins.record == ["turn cart 1"]


def test_failures_under_both_names_open_one_breaker(twins):
    set_policy(cooldown="0")
    twins.watch(lambda *_: fail_with(NotAppliedError("It is jammed"))())
    for name in ("cart", "basket", "cart"):
        assert controls.open_breakers() == []
        fixed(name)

    assert controls.open_breakers() == ["basket", "cart"]
    assert "The breaker of" in fixed("basket").status_reason


def test_failures_in_staging_open_no_breaker_in_production(twins):
    set_policy(cooldown="0")
    twins.add("trial", service="cart", environment="staging")
    twins.at("before", "turn trial 1", fail_with(NotAppliedError("It is jammed")))
    for _ in range(3):
        fixed("trial")

    assert "The breaker of cart is open" in fixed("trial").status_reason
    fixed("cart")
    assert twins.record == ["turn cart 1"]


def unit(name):
    return target("process", "local", {}, {"manager": "systemd", "name": name})


def database(host, **more):
    return target("database", "postgresql", {"host": host, "username": "u"} | more)


def workload(url, namespace):
    return target("workload", "kubernetes", {"url": url}, {"name": "api"}, namespace=namespace)


def endpoint(url, path):
    return target("endpoint", "http", {"url": url}, {"path": path})


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        (lambda: folder("/var/log"), lambda: folder("/var/log/nginx/"), True),
        (lambda: folder("/var/log"), lambda: folder("/var/logs"), False),
        (lambda: unit("cart"), lambda: unit("cart.service"), True),
        (lambda: unit("cart"), lambda: unit("cart-worker"), False),
        (lambda: database("DB1", database="a"), lambda: database("10.0.0.7", port=5432), True),
        (lambda: database("db1"), lambda: database("db1", port=5433), False),
        (lambda: workload("https://k", "a"), lambda: workload("https://k:443/", "a"), True),
        (lambda: workload("https://k", "a"), lambda: workload("https://k", "b"), False),
        (lambda: endpoint("http://gw/a", "/up"), lambda: endpoint("http://gw", "/a/up"), True),
        (lambda: endpoint("http://gw", "/a/up"), lambda: endpoint("http://gw", "/b/up"), False),
    ],
)
def test_registrations_show_what_is_one_thing(db, one, other, same):
    Host.objects.create(name="db1", aliases=["10.0.0.7"])
    assert overlap(registered_identity(one()), registered_identity(other())) is same
