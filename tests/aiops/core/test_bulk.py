from datetime import UTC, datetime, timedelta

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from aiops.core.bulk import Changes, Reading, Rows
from incidents.notify.models import Level, PagedPerson, Route
from incidents.states import Status
from tests.support.incidents import incident_in
from tests.support.people import make_user

PEOPLE = Rows.where(PagedPerson, "id = %(pk)s")
VALUES = st.fixed_dictionaries(
    {
        "text": st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0")),
        "reached": st.timedeltas(timedelta(0), timedelta(days=400)),
        "next_at": st.none() | st.datetimes(datetime(2000, 1, 1), timezones=st.just(UTC)),  # noqa: DTZ001
        "called_in": st.booleans(),
    }
)


def test_what_is_written_is_read_back_as_the_orm_reads_it(db):
    incident, user = incident_in(Status.ESCALATED), make_user("ada")
    person = PagedPerson.objects.create(
        incident=incident, user=user, paged_at=incident.created_at, reached=timedelta(0)
    )

    @settings(max_examples=25, suppress_health_check=list(HealthCheck))
    @given(VALUES)
    def check(values):
        changes = Changes()
        changes.watch([person])
        vars(person).update(values)
        changes.save()

        (read,) = Reading([PEOPLE], pk=person.pk).rows(PEOPLE)
        assert {name: getattr(read, name) for name in values} == values
        assert PagedPerson.objects.values(*values).get() == values

    check()


def test_a_new_row_can_take_the_place_of_an_old_one_and_be_referred_to(db):
    changes = Changes()
    changes.remove(Route.objects.create(name="fallback"))
    route = changes.add(Route(name="fallback"))
    level = changes.add(Level(route=route))

    changes.save()

    assert Route.objects.get().levels.get() == level


def test_only_the_columns_that_changed_are_written(db):
    route, changes = Route.objects.create(name="old"), Changes()
    changes.watch([route])
    Route.objects.update(min_severity="info")

    route.name = "new"
    changes.save()

    assert Route.objects.values_list("name", "min_severity").get() == ("new", "info")
