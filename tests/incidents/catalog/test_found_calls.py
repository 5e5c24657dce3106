from aiops.connectors.models import Connection
from incidents.catalog.models import Dependency
from incidents.catalog.sightings import store_survey
from incidents.catalog.surveys import FoundService, ServiceName, Shown, Survey


def test_the_calls_of_a_metric_that_falls_silent_are_kept_for_a_week(db, timeline):
    connection = Connection.objects.create(name="metrics", kind="prometheus")

    def left_after(**callees):
        shown = {(ServiceName("web"), ServiceName(name)): how for name, how in callees.items()}
        services = {end: FoundService() for call in shown for end in call}
        store_survey(connection, Survey(services, calls=set(shown), shown=shown))
        return dict(Dependency.objects.values_list("callee__name", "guessed"))

    left_after(cart=Shown("traces"), old=Shown("proxy"), search=Shown("proxy", guessed=True))

    assert left_after(search=Shown("proxy")) == {"cart": False, "search": False}
    timeline.jump(days=8)
    assert left_after(search=Shown("proxy")) == {"search": False}
