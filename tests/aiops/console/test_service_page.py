from aiops.core import clock
from aiops.core.roles import Role
from incidents.catalog.models import Service
from incidents.investigation.models import Diagnosis
from tests.support.console import logged_in
from tests.support.incidents import incident_in
from tests.support.people import make_user


def incident_of(service, *blamed):
    incident = incident_in(service=service)
    for name in blamed:
        Diagnosis.objects.create(
            incident=incident,
            created_at=clock.now(),
            tier=1,
            confidence=0.9,
            confirmed=True,
            service=name,
        )
    return incident


def test_a_services_page_has_the_incidents_that_it_had_or_caused(db):
    carts = Service.objects.create(name="carts")
    had, caused = incident_of("carts"), incident_of("shop", "shop", "carts")
    cleared, other = incident_of("shop", "carts", "shop"), incident_of("shop")

    page = logged_in(make_user("root", Role.ADMIN)).get(f"/services/{carts.pk}/").text

    shown = [it for it in (had, caused, cleared, other) if f'"{it.get_absolute_url()}"' in page]
    assert shown == [had, caused]
