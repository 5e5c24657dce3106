from incidents.catalog.models import Dependency
from incidents.catalog.topology import load_topology
from tests.support.console import ApiClient


def test_a_call_that_an_incident_shows_is_offered_to_an_admin_once(full_cache, root, console):
    Dependency.objects.all().delete()
    incident = full_cache.alert()
    url, add = incident.get_absolute_url(), f"/api/v1/incidents/{incident.pk}/add-calls"

    assert "lacks: cart → sessions" in root.get(url).text
    assert "lacks" not in console.get(url).text
    assert [ApiClient().post(add).status_code for _ in range(2)] == [200, 409]

    assert load_topology().partial_calls == {("cart", "sessions")}
    assert "lacks" not in root.get(url).text
