import re
from datetime import date, timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.db.models.signals import post_init
from django.test.utils import CaptureQueriesContext

from aiops.core import clock
from aiops.core.roles import Role
from incidents.alerts.models import Alert, Silence
from incidents.catalog.models import Team
from incidents.evidence.models import Evidence
from incidents.evidence.probes import PROBES
from incidents.models import Incident
from incidents.states import Status
from learning.models import KnowledgeDocument
from remediation.actions import catalogue
from tests.support.alerts import fire, member, send
from tests.support.console import add_agent_work, logged_in
from tests.support.incidents import incident_in
from tests.support.jobs import run_jobs
from tests.support.people import make_user

pytestmark = pytest.mark.django_db

MARKUP = '<img src=x onerror="alert(1)">'


def buttons(client, incident):
    html = client.get(incident.get_absolute_url()).text
    links = re.findall(r'(?:href|action)="/(?:incidents|approvals)/\d+/([a-z-]+)/[?"]', html)
    return set(links) - {"report"}


def do(client, incident, command, **form):
    response = client.post(f"{incident.get_absolute_url()}{command}/", form)
    assert response.status_code == 302, response.context["form"].errors
    incident.refresh_from_db()
    return response


def test_the_page_shows_the_exact_change_before_approval(console, awaiting_approval, old_log):
    html = console.get(awaiting_approval.get_absolute_url()).text

    plan = awaiting_approval.plans.get()
    for text in (old_log.name, "cannot be undone", "80% of the space is used", "5. No new harm"):
        assert text in html
    assert plan.decisions.get().reasons[0] in html.replace("&#x27;", "'")
    assert awaiting_approval.alerts.get().group_reason in html
    assert plan.summary in console.get("/").text.replace("&#x27;", "'")


def test_an_incident_without_alerts_says_what_is_broken_by_its_title(console):
    html = console.get(incident_in(title="Imported long ago").get_absolute_url()).text

    assert '<p class="lead">Imported long ago</p>' in html


def test_an_approver_of_an_affected_team_is_told_whose_fix_it_is(awaiting_approval):
    awaiting_approval.affected_teams.add(team := Team.objects.create(name="search"))
    client = logged_in(make_user("sam", Role.APPROVER, [team]))

    assert buttons(client, awaiting_approval) & {"approve", "deny"} == {"deny"}
    assert "orders belongs to shop" in client.get(awaiting_approval.get_absolute_url()).text


def test_each_role_is_offered_only_what_it_may_do(console, awaiting_approval):
    viewer, responder = (logged_in(make_user(it.value, it)) for it in (Role.VIEWER, Role.RESPONDER))

    assert buttons(viewer, awaiting_approval) == set()
    assert buttons(console, awaiting_approval) - buttons(responder, awaiting_approval) == {
        "approve"
    }


@pytest.mark.parametrize("status", Status)
@pytest.mark.parametrize("command", ["take-over", "resolve", "reopen", "retry"])
def test_a_button_is_offered_exactly_when_its_transition_is_legal(console, status, command):
    incident = incident_in(status)

    offered = command in buttons(console, incident)
    response = console.post(f"{incident.get_absolute_url()}{command}/")

    assert response.status_code == (302 if offered else 409)


def test_a_denial_needs_a_reason_and_a_late_approval_says_why_it_failed(console, awaiting_approval):
    url = f"/approvals/{awaiting_approval.plans.get().request.pk}"

    assert console.post(f"{url}/deny/").status_code == 400
    assert console.post(f"{url}/deny/", {"reason": "Not now"}).status_code == 302
    late = console.post(f"{url}/approve/")

    assert late.status_code == 409
    assert "denied (ada)" in late.text


def test_a_responder_probes_pins_and_plans_a_fix(console, awaiting_approval, old_log):
    incident = awaiting_approval
    do(console, incident, "take-over")

    progress = do(console, incident, "run-probe", probe="disk_usage").url
    run_jobs()
    shown = console.get(progress, follow=True)
    comparison = {"field": "used_percent", "op": ">", "value": "85", "meaning": "Nearly full"}
    do(console, incident, "pin-check", evidence=shown.context["item"].pk, **comparison)
    step = {"step1": "clean_disk", "step1-arg-pattern": "orders.*"}
    do(console, incident, "diagnose", summary="Rotated logs pile up", **step)
    run_jobs()

    plan = incident.plans.last()
    assert plan.diagnosis.decisive_checks.get().outcome == "holds"
    assert plan.steps.get().args["pattern"] == "orders.*"
    assert "approve" in buttons(console, incident)


def test_a_withdrawn_fix_can_be_planned_again_and_its_cause_judged(console, awaiting_approval):
    incident, found = awaiting_approval, awaiting_approval.diagnoses.get()
    do(console, incident, "take-over")

    do(console, incident, "adopt-diagnosis", diagnosis=found.pk)
    run_jobs()
    assert {"approve", "confirm-cause", "reject-cause"} <= buttons(console, incident)
    stale = console.post(f"{incident.get_absolute_url()}confirm-cause/", {"diagnosis": found.pk})
    assert stale.status_code == 409
    do(console, incident, "reject-cause", diagnosis=incident.diagnoses.latest().pk)

    assert not {"approve", "reject-cause"} & buttons(console, incident)


def test_a_fix_by_hand_goes_to_the_gates(console, awaiting_approval, old_log):
    do(console, awaiting_approval, "take-over")
    old_log.unlink()

    do(console, awaiting_approval, "verify", note="Deleted the log")

    assert awaiting_approval.status == Status.VERIFYING
    assert "Deleted the log" in console.get(awaiting_approval.get_absolute_url()).text


def test_the_agent_is_asked_a_question_and_stopped(console, model):
    incident = incident_in(Status.ESCALATED)
    assert "cancel-agent" not in buttons(console, incident)

    do(console, incident, "ask", text="Why so slow?")
    assert "Waiting for the answer" in console.get(incident.get_absolute_url()).text
    assert "cancel-agent" in buttons(console, incident)
    do(console, incident, "cancel-agent")

    assert "Waiting for the answer" not in console.get(incident.get_absolute_url()).text


def test_the_report_form_leads_to_the_new_incident(console):
    assert console.post("/incidents/new/", {"title": " "}).status_code == 400

    response = console.post("/incidents/new/", {"title": "Refunds hang", "severity": "critical"})

    assert response.url == Incident.objects.get(severity="critical").get_absolute_url()


def test_steps_for_an_incident_that_has_closed_meanwhile_are_refused(console):
    url = f"{incident_in(Status.RESOLVED).get_absolute_url()}diagnose/"

    response = console.post(url, {"summary": "It hung", "step1": "restart_service"})

    assert response.status_code == 409
    assert "It hung" in response.text


def test_every_probe_and_action_gets_a_form_from_its_schema(console):
    url = incident_in(Status.ESCALATED).get_absolute_url()
    pages = [
        ("run-probe", "probe", "arg-", PROBES),
        ("diagnose", "step1", "step1-arg-", catalogue()),
    ]

    for command, choice, prefix, schemas in pages:
        for name, schema in schemas.items():
            response = console.post(f"{url}{command}/", {choice: name, "redraw": "1"})
            assert response.status_code == 200
            for field in schema.model_fields:
                assert f'name="{prefix}{field}"' in response.text


def test_correcting_a_fact_withdraws_the_waiting_plan(console, awaiting_approval):
    do(console, awaiting_approval, "correct-fact", field="component", value="ledger")

    assert "approve" not in buttons(console, awaiting_approval)
    assert (
        "corrected from orders to ledger" in console.get(awaiting_approval.get_absolute_url()).text
    )


def test_two_people_who_differ_see_a_conflict_and_can_settle_it(console):
    incident, fact = incident_in(Status.ESCALATED), {"field": "component", "seen_version": 0}
    do(console, incident, "correct-fact", value="cache", **fact)
    do(logged_in(make_user("bob")), incident, "correct-fact", value="queue", **fact)
    page = console.get(incident.get_absolute_url())
    assert "These disagree" in page.text

    fact["seen_version"] = page.context["facts_version"]
    do(console, incident, "correct-fact", value="queue", **fact)

    assert "These disagree" not in console.get(incident.get_absolute_url()).text


def test_the_agent_s_question_is_on_the_home_page_until_it_is_answered(console):
    incident = incident_in(Status.INVESTIGATING, deadline_at=clock.now() + timedelta(minutes=9))
    add_agent_work(incident, "Was there a deploy?")
    assert "Was there a deploy?" in console.get("/").text

    do(console, incident, "answer", question=incident.questions.get().pk, text="At noon")

    assert incident.questions.get().answer == "At noon"
    assert "Was there a deploy?" not in console.get("/").text


def test_alerts_are_split_off_and_merged_back(console, source):
    first, second = (fire(source, alertname=name, service="cart") for name in ("Slow", "Failing"))

    do(console, first.incident, "split", alerts=[second.pk])
    second.refresh_from_db()
    assert second.incident != first.incident
    do(console, second.incident, "merge", into=first.incident_id)

    assert first.incident.alerts.count() == 2


def test_silencing_an_incident_mutes_its_own_alerts_only(console, source):
    incident = fire(source, service="cart").incident
    form = console.get(f"{incident.get_absolute_url()}silence/").context["form"]

    do(console, incident, "silence", duration=form["duration"].value())

    assert Silence.objects.get().created_by == "ada"
    assert fire(source, service="cart", pod="new").muted_by
    assert not fire(source, service="search").muted_by


def test_a_known_issue_moves_to_its_own_list(console):
    incident = incident_in(Status.ESCALATED)
    until = date.fromordinal(clock.now().toordinal() + 7)

    do(console, incident, "known-issue", owner="Storage team", until=until)

    assert incident.status == Status.RESOLVED
    assert "Storage team" in console.get("/").text


def test_a_pause_shows_until_someone_resumes(console):
    console.post("/remediation/pause/", {"reason": "Moving racks"})
    assert "Moving racks" in console.get(incident_in().get_absolute_url()).text

    console.post("/remediation/resume/")

    assert "Moving racks" not in console.get("/").text


def test_the_list_shows_open_incidents_unless_the_address_says_otherwise(console):
    cart = incident_in(Status.ESCALATED, title="购物车 is 100% down", severity="critical")
    search = incident_in(title="Search is slow")
    old = incident_in(Status.RESOLVED, title="Search was down")

    def listed(**query):
        return console.get("/incidents/", query).context["rows"]

    assert listed() == [search, cart]
    assert listed(status="", q="search") == [old, search]
    assert listed(q="购物") == listed(q="%") == listed(q=f"#{cart.pk}") == [cart]
    assert listed(severity="critical") == listed(before=search.pk) == [cart]


def test_a_bulk_action_does_what_it_can_and_names_the_rest(console):
    first, second = incident_in(Status.ESCALATED), incident_in(Status.RESOLVED)

    page = console.post("/incidents/resolve/", {"incident": [first.pk, second.pk]}, follow=True)

    assert not Incident.objects.open().exists()
    assert f"#{second.pk} is resolved" in page.text


def test_a_document_is_uploaded_read_and_removed(console):
    files = [SimpleUploadedFile("cart.md", b"# Cart\nFlush it."), SimpleUploadedFile("a.pdf", b"%")]

    page = console.post("/knowledge/", {"files": files}, follow=True)

    url = f"/knowledge/{KnowledgeDocument.objects.get().pk}/"
    assert "a.pdf is not Markdown or text" in page.text
    assert "Flush it." in console.get(url).text
    console.post(f"{url}remove/")
    assert not KnowledgeDocument.objects.exists()


def test_what_senders_people_and_models_write_stays_text(console, source):
    sent = member(alertname=MARKUP, service=MARKUP, items=MARKUP, annotations={"summary": MARKUP})
    send(source, sent | {"generatorURL": "javascript:alert(1)"})
    incident = Incident.objects.get()
    add_agent_work(incident, MARKUP)
    url = incident.get_absolute_url()
    parts = [f"{url}all/{part}/" for part in ("alerts", "evidence", "exchanges", "timeline")]

    for page in ("/", "/incidents/", url, f"{url}evidence/{incident.evidence.last().pk}/", *parts):
        response = console.get(page)
        assert "&lt;img src=x" in response.text
        assert not re.search(r"<img src=x|javascript:|<style| style=|<script>", response.text)
        assert "default-src 'self'" in response.headers["Content-Security-Policy"]


def test_the_number_of_queries_does_not_grow_with_the_rows(console, api, source, awaiting_approval):
    incident = awaiting_approval
    url = incident.get_absolute_url()
    pages = ["/", "/incidents/", "/insights/", url, f"{url}all/alerts/", f"{url}all/timeline/"]
    calls = ["/api/v1/alerts", "/api/v1/incidents", f"/api/v1{url}", f"/api/v1{url}evidence"]

    def queries_after_adding(rows):
        add_agent_work(incident, "More", rows)
        send(source, *(member(service="orders", pod=f"{rows}-{n}") for n in range(rows * 10)))
        for _ in range(rows):
            incident_in(Status.ESCALATED, team=incident.team)
        counts = {}
        for client, path in [(console, page) for page in pages] + [(api, call) for call in calls]:
            with CaptureQueriesContext(connection) as queries:
                assert client.get(path).status_code == 200
            # A token's use is written once a minute.
            counts[path] = sum(not query["sql"].startswith("UPDATE") for query in queries)
        return counts

    assert queries_after_adding(1) == queries_after_adding(12)


def test_a_storm_s_page_reads_no_more_alerts_than_a_small_incident_s(console, source):
    def alerts_read_after_adding(numbers):
        send(source, *(member(alertname=f"Symptom{n}", service="cart") for n in numbers))
        read = []

        def note(instance, **_):
            read.append(instance)

        post_init.connect(note, Alert)
        page = console.get(Incident.objects.get().get_absolute_url())
        post_init.disconnect(note, Alert)
        assert f"All {numbers.stop} alerts" in page.text
        return len(read)

    assert 0 < alerts_read_after_adding(range(30)) == alerts_read_after_adding(range(30, 300))


def test_a_reading_that_is_repeated_is_listed_once(console):
    incident = incident_in()
    for probe, summary in (("http", "It is down"), ("promql", "Still slow"), ("promql", "Fast")):
        Evidence.objects.create(incident=incident, at=clock.now(), probe=probe, summary=summary)

    listed = console.get(incident.get_absolute_url()).context["evidence"]

    assert [item.summary for item in listed] == ["Fast", "It is down"]


def test_the_list_filters_by_team_and_source_and_marks_approvals(
    console, source, awaiting_approval
):
    other = incident_in()

    def listed(**query):
        return console.get("/incidents/", query).context["rows"]

    assert listed(team="shop") == listed(source=source.name) == [awaiting_approval]
    assert listed(team="nobody") == listed(source="nothing") == []
    assert "Needs approval" in console.get("/incidents/").text
    assert "Needs approval" not in console.get("/incidents/", {"q": f"#{other.pk}"}).text
