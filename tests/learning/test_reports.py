from django.db import connection
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from aiops.audit.models import AuditEntry
from aiops.core import clock
from incidents import actions
from incidents.alerts.models import Alert
from incidents.evidence.models import Evidence
from learning.feedback import confirm_cause
from learning.reports.export import markdown_of
from learning.reports.versions import write_report
from learning.sections import literal
from remediation import approvals
from tests.support.jobs import run_jobs

HOSTILE = "<script>alert(1)</script> ![x](http://e.example/x.png)\n# Owned | `a` **b**"


def test_a_report_tells_the_incident_and_gains_a_version_only_with_news(estate, api, console):
    incident = estate.solve_by_hand("WritesFailing", "cart")
    url = f"/api/v1/incidents/{incident.pk}"
    resolved = api.get(f"{url}/report").json()
    told = resolved["content"]
    assert told["cause"]["summary"] == "Old logs fill the disk of cart."
    assert told["evidence"]["items"][0]["checks"][0]["outcome"] == "holds"
    (fix,) = told["fixes"]["items"]
    assert (fix["state"], fix["decided_by"], len(fix["gates"])) == ("verified", "approver", 5)
    assert (told["knowledge"]["remembered"], told["knowledge"]["proven"]) == (True, False)

    assert api.post(f"{url}/update-report").status_code == 200
    run_jobs()
    assert api.get(f"{url}/report").json() == resolved

    confirm_cause(incident.pk, actor=estate.person, note=HOSTILE)
    run_jobs()

    listed = [each["version"] for each in api.get(f"{url}/reports").json()["results"]]
    assert listed == list(range(resolved["version"] + 1, 0, -1))
    diff = api.get(f"{url}/report/diff").json()["diff"].splitlines()
    assert any(line.startswith("+") and "Confirmed the cause." in line for line in diff)
    page = console.get(f"/incidents/{incident.pk}/report/").text
    assert "will recognise the fault" in page
    changed = console.get(f"/incidents/{incident.pk}/report/diff/").text
    assert "Confirmed the cause." in changed
    assert "<h2>Whether it held" not in changed
    assert "<script>alert" not in page + changed
    export = console.get(f"/incidents/{incident.pk}/report/markdown/")
    assert export.text == api.get(f"{url}/report/markdown", HTTP_ACCEPT="text/markdown").text
    html = MarkdownIt("commonmark").render(export.text)
    assert (html.count("<h1"), html.count("<h2")) == (1, 8)
    assert "<img" not in html and "<script" not in html
    for version in ("99", "0", "x", "9" * 30, "²"):
        assert api.get(f"{url}/report?version={version}").status_code == 404


def test_the_report_of_an_escalation_is_made_once_when_it_is_first_read(estate, api):
    incident = estate.alert("WritesFailing", "cart")
    assert (incident.status, incident.reports.count()) == ("escalated", 0)
    url = f"/api/v1/incidents/{incident.pk}"

    assert api.get(f"{url}/report").json()["content"]["status"] == "escalated"
    assert [each["version"] for each in api.get(f"{url}/reports").json()["results"]] == [1]
    actions.comment(incident.pk, "Looking.", actor=estate.person)
    run_jobs()

    assert incident.reports.count() == 1
    assert "Looking." in api.get(f"{url}/report/markdown").text


def test_a_responder_can_say_what_must_hold_after_their_fix(estate, api):
    estate.clog("cart")
    incident = estate.alert("WritesFailing", "cart")
    url, check = f"/api/v1/incidents/{incident.pk}/diagnose", {"probe": "disk_usage", "value": 50}
    named = {"summary": "Full", "steps": [{"action": "clean_disk"}]}

    refused = api.post(url, named | {"verify": [check | {"probe": "guess"}]})
    api.post(url, named | {"verify": [check | {"name": "There is room", "op": "<"}]})
    run_jobs()

    assert refused.status_code == 400 and "is not a probe" in refused.text
    assert "There is room" in [it.get("name") for it in incident.plans.get().checks]


def test_a_denial_and_a_conclusion_are_feedback_and_are_shown_with_the_next_like_fault(estate, api):
    estate.clog("cart")
    incident = estate.alert("WritesFailing", "cart")
    url = f"/api/v1/incidents/{incident.pk}"
    api.post(f"{url}/diagnose", {"summary": "Full", "steps": [{"action": "clean_disk"}]})
    run_jobs()
    request = approvals.pending_request(incident.pk)
    approvals.deny(request.pk, actor=estate.person, reason="The auditors need these logs.")
    actions.resolve(incident.pk, actor=estate.person, conclusion="Grew the volume.")
    estate.days_later()

    said = api.get(f"{url}/feedback").json()["results"]
    assert [each["event"] for each in said] == ["human_resolved", "approval_denied"]
    in_report = str(incident.reports.last().content["feedback"])
    next_time = estate.alert("WritesFailing", "cart").matches.get().reason
    for text in ("The auditors need these logs.", "Grew the volume."):
        assert text in in_report
        assert text in next_time


def test_a_storms_report_is_bounded_and_says_what_it_leaves_out(
    estate, django_assert_max_num_queries
):
    incident, now = estate.alert("Storm", "cart"), clock.now()
    varied = ("id", "fingerprint", "name")
    with connection.cursor() as cursor:
        columns = [f.column for f in Alert._meta.concrete_fields if f.column not in varied]
        cursor.execute(
            f"INSERT INTO alerts_alert (fingerprint, name, {', '.join(columns)}) "
            f"SELECT n, 'Rule' || n % 500, {', '.join(columns)} "
            "FROM alerts_alert, generate_series(2, 10000) n"
        )
    Evidence.objects.bulk_create(
        Evidence(incident=incident, at=now, probe="promql", summary="x" * 5000) for _ in range(100)
    )
    AuditEntry.objects.bulk_create(
        AuditEntry(at=now, event=event, incident_id=incident.pk, summary=f"{word} {n}.")
        for event, word in (("alerts_changed", "Batch"), ("commented", "Comment"))
        for n in range(1000)
    )

    with django_assert_max_num_queries(30):
        write_report(incident.pk)

    text = markdown_of(incident.reports.last())
    assert len(text) < 100_000
    assert "### 10000 alerts" in text
    assert "495 more are left out." in text
    assert "Batch 0." in text and "Batch 999." in text and text.count("Batch") < 6
    assert "Comment 0." in text and "Comment 999." in text and "900 more are left out." in text


PIECES = [*"\\`*_[]()<>&#!|~-+=.:;/@ \n\t1aw磁", "www.", "amp;", "http://"]


@given(st.lists(st.sampled_from(PIECES)).map("".join))
@example("1. first")
@example("--- ")
@example("a_b_ _c_ __d__")
def test_any_text_stays_text_in_markdown(text):
    written = "# {0}\n\n{0}\n\n## Heading\n\n- {0}\n  - {0}\n".format(literal(text))

    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(written)

    inline = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for children in inline for child in children} <= {"text"}
    shown = ["".join(child.content for child in children) for children in inline]
    if plain := " ".join(text.split()):
        assert shown == [plain, plain, "Heading", plain, plain]
