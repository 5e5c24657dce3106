from datetime import datetime, timedelta

import pytest

from aiops.core import clock
from aiops.core.compiled import compiled, compiled_first
from aiops.jobs.models import Job
from incidents.catalog.models import Service, Team

pytestmark = pytest.mark.django_db


def _named(names: list[str], team: str):
    found = Service.objects.filter(name__in=names, team__name=team).exclude(name__endswith="%'s")
    return found.select_related("team").order_by("-name")


def _due(by: datetime):
    return Job.objects.filter(due_at__lte=by, kind="k").values_list("key", flat=True)


@pytest.mark.parametrize("others", [0, 20])
def test_it_gives_what_the_orm_gives_for_each_new_value(others, django_assert_num_queries):
    web, data = (Team.objects.create(name=name) for name in ("web", "data"))
    odd = "a'; --%s%(team)s"
    for name, team in (("shop", web), (odd, web), ("50%'s", web), ("db", data)):
        Service.objects.create(name=name, team=team)
    names, named = ["shop", odd, "50%'s", "db", *map(str, range(others))], compiled(_named)

    assert [it.name for it in named(names, "web")] == ["shop", odd]
    assert named(names, team="data") == list(_named(names, "data")) != []
    assert named([], "web") == []
    with django_assert_num_queries(1):
        assert named(names, "data")[0].team == data


def test_it_gives_plain_values_too():
    now, due = clock.now(), compiled(_due)
    Job.objects.create(kind="k", key="one", queue="q", due_at=now)

    assert (due(now), due(now - timedelta(seconds=1))) == (["one"], [])


def test_the_first_row_is_given_alone():
    web, first = Team.objects.create(name="web"), compiled_first(_named)
    last = [Service.objects.create(name=name, team=web) for name in "ab"][-1]

    assert (first(["a", "b"], team="web"), first(["c"], "web")) == (last, None)
