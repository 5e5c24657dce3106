from datetime import timedelta

import pytest

from aiops.core import clock
from aiops.core.errors import ForbiddenError, RefusedError
from aiops.core.roles import Actor, Role
from incidents.catalog.changes import record_change
from incidents.catalog.models import Change, Service, Team
from incidents.catalog.resource import Resource
from tests.support.probing import probed

CART = Resource(service="cart")


def test_a_change_reported_twice_is_one_piece_of_evidence(responder):
    for resource in (CART, CART, Resource(service="search")):
        record_change("Deployed 2.1", resource, actor=responder, key="build-7")
    assert Change.objects.count() == 2
    assert probed("recent_changes", component="cart").values["count"] == 1


def test_a_bad_report_is_refused_with_its_cause(responder):
    for report, cause in [
        ({"resource": Resource(namespace="shop")}, "Name the service"),
        ({"at": clock.now() + timedelta(hours=8)}, "time zone"),
        ({"url": "javascript:alert(1)"}, "url"),
        ({"summary": " "}, "summary"),
        ({"author": "\0"}, "NUL"),
    ]:
        with pytest.raises(RefusedError, match=cause):
            record_change(**{"summary": "Deployed", "resource": CART} | report, actor=responder)
    assert not Change.objects.exists()


def test_a_confined_responder_reports_only_for_their_own_services(db):
    team = Team.objects.create(name="shop")
    Service.objects.create(name="cart", team=team)
    actor = Actor("ci", Role.RESPONDER, team_ids=frozenset([team.pk]))
    assert record_change("Deployed", CART, actor=actor)[1]
    with pytest.raises(ForbiddenError):
        record_change("Deployed", Resource(service="search"), actor=actor)
