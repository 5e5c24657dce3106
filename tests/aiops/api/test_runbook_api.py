import pytest

from aiops.audit.models import AuditEntry
from aiops.core.roles import Role
from incidents.catalog.models import Team
from runbooks.schema import read_definitions
from runbooks.versions import active_version
from tests.support.console import ApiClient
from tests.support.people import make_user
from tests.support.runbook_pages import LOGS_PILE_UP, draft, queries_for

pytestmark = pytest.mark.django_db
VERSIONS = "/api/v1/runbook-versions"


def test_a_draft_is_written_listed_and_approved_by_another_reviewer():
    ada, bo = (ApiClient(user=make_user(name, Role.APPROVER)) for name in ("ada", "bo"))

    made = ada.post(VERSIONS, {"yaml": LOGS_PILE_UP, "note": "From Tuesday"}).json()
    url = f"{VERSIONS}/{made['id']}"

    assert made["actions"] == ["request-changes", "reject"]
    assert "+name: logs-pile-up" in made["diff"]
    assert [row["id"] for row in bo.get(f"{VERSIONS}?status=draft").json()["results"]] == [
        made["id"]
    ]
    assert ada.post(f"{url}/approve").status_code == 403
    assert bo.post(f"{url}/request-changes").status_code == 400
    assert bo.post(f"{url}/approve", {"note": "Good"}).json()["actions"] == ["retire"]
    assert active_version("logs-pile-up").review_note == "Good"
    assert AuditEntry.objects.get(event="runbook_approved").actor.startswith("bo")
    assert bo.post(f"{url}/approve").json()["error"]["code"] == "conflict"
    assert bo.post(f"{url}/retire").json()["status"] == "retired"
    assert bo.post(f"{url}/restore").json()["status"] == "active"
    for export in (f"{url}/export", "/api/v1/runbooks/logs-pile-up/export"):
        exported = read_definitions(bo.get(export).content, "export")
        assert exported == read_definitions(LOGS_PILE_UP.encode(), "written")


def test_a_wrong_draft_is_refused_with_its_line(api):
    response = api.post(VERSIONS, {"yaml": "\n" + LOGS_PILE_UP.replace("disk_usage", "disk")})

    assert response.status_code == 400
    assert response.json()["error"]["message"].startswith("yaml:10: diagnose.checks[0]")


def test_yaml_and_prose_are_imported(api):
    of_yaml = api.post(f"{VERSIONS}/import", {"file": "a.yaml", "text": LOGS_PILE_UP}).json()
    of_prose = api.post(f"{VERSIONS}/import", {"file": "a.md", "text": "Delete logs."}).json()

    assert [version["status"] for version in of_yaml["drafts"]] == ["draft"]
    assert of_prose["notes"] == ["No draft was made of it. No model is configured."]
    assert api.get(f"/api/v1/knowledge/{of_prose['document']}").json()["name"] == "a.md"


def test_the_backtest_and_a_trial_read_what_was_recorded(api, awaiting_approval):
    url = f"{VERSIONS}/{draft().pk}"
    api.post(f"/api/v1/incidents/{awaiting_approval.pk}/confirm-cause")

    backtest = api.get(f"{url}/backtest").json()
    trial = api.post(f"{url}/try-checks", {"incident": awaiting_approval.pk}).json()

    assert (backtest["matched"], backtest["counts"]["agrees"]) == (1, 1)
    assert backtest["cases"][0]["trial"] == trial
    assert trial["checks"][0]["explanation"] == "used_percent is 90%; expected > 85%"
    assert api.get("/api/v1/runbooks/disk-full").json()["hits"] == 1


def test_a_draft_is_as_private_as_its_incident(awaiting_approval):
    version = draft(source_incident_id=awaiting_approval.pk)
    other = ApiClient(user=make_user("cy", Role.APPROVER, [Team.objects.create(name="other")]))

    assert other.get(f"{VERSIONS}/{version.pk}").status_code == 404
    assert other.get("/api/v1/runbooks/logs-pile-up").status_code == 404
    assert other.get(f"{VERSIONS}?incident={awaiting_approval.pk}").json()["results"] == []

    ApiClient().post(f"{VERSIONS}/{version.pk}/approve")
    assert other.get("/api/v1/runbooks/logs-pile-up").status_code == 200
    assert other.get(f"{VERSIONS}/{version.pk}/backtest").json()["cases"] == []


@pytest.mark.parametrize("url", ["/api/v1/runbooks", VERSIONS])
def test_lists_take_as_many_queries_for_many_rows(api, url):
    draft("first")
    few = queries_for(api, url)
    for number in range(5):
        draft(f"more-{number}")

    assert queries_for(api, url) == few
