import json
import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from aiops.core import clock
from aiops.core.roles import Role
from incidents import actions
from incidents.alerts.ingest.reports import report_incident
from incidents.evidence.models import Evidence
from incidents.models import Incident
from learning.feedback import reject_cause
from learning.rendering import markdown_html, safe_markdown
from learning.reports.charts import thinned
from learning.reports.content import Content
from learning.reports.versions import write_report
from remediation import approvals
from remediation.models import Step
from tests.support.console import ApiClient
from tests.support.fixes import awaiting_approval, reads, run_out_the_gates
from tests.support.host_files import register_pool
from tests.support.jobs import run_jobs
from tests.support.models import data_of, refusal
from tests.support.paths import ROOT
from tests.support.postmortems import SYMPTOM, add_chart

CAUSE = "of cart is full"


def url(incident, part=""):
    return f"/api/v1/incidents/{incident.pk}/{part}"


def read(api, incident):
    """The Markdown under each heading."""
    parts = re.split(r"^## (.+)$", api.get(url(incident, "report/markdown")).text, flags=re.M)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def edit(api, incident, section, text, **more):
    return api.post(url(incident, "edit-report"), {"section": section, "text": text, **more})


def test_a_fixed_incident_says_what_broke_for_whom_when_why_and_that_it_held(stories, api, console):
    incident = stories.fixed()
    alert, told = incident.alerts.get(), read(api, incident)

    assert list(told) == [
        *("Summary", "Impact", "Timeline", "Root cause"),
        *("What was done", "Whether it held", "Action items"),
    ]
    for said in (SYMPTOM, CAUSE, f"{alert.starts_at:%H:%M} UTC", f"ended at {alert.ends_at:%H:%M}"):
        assert said in told["Summary"]
    assert all(it in told["Impact"] for it in ("cart", "shop", "storefront", "9 minutes"))
    assert "“Debug logging was left on last night.” (approver)" in told["Timeline"]
    assert "100% full" in told["Root cause"]
    assert "█" in told["Root cause"]
    assert "The fix: Delete 1 file" in told["Summary"]
    assert re.search("approver had approved: Delete 1 .* Deleted 1 file", told["What was done"])
    assert "has not come back" in told["Whether it held"]
    times = [
        it["at"] for it in api.get(url(incident, "report")).json()["content"]["timeline"]["items"]
    ]
    assert times == sorted(times) and len(times) <= 10

    Evidence.objects.update(data={})
    exported = api.get(url(incident, "report/html")).text
    assert exported == console.get(f"/incidents/{incident.pk}/report/html/").text
    assert '<path class="curve-1"' in exported
    assert not re.search("<script|<link|<img|<form", exported)

    stories.estate.timeline.jump(hours=3)
    again = stories.diagnosed()
    assert f"came back later, as incident \\#{again.pk}" in read(api, incident)["Whether it held"]
    assert "has not come back" not in read(api, incident)["Whether it held"]
    assert (
        f"before, as incident \\#{incident.pk}"
        in (read(api, actions.take_over(again.pk, actor=stories.person))["Impact"])
    )


@pytest.mark.parametrize(
    ("story", "summary", "outcome"),
    [
        ("resolved_by_hand", "resolved by approver: Renewed the provider's key.", "no check"),
        ("cleared", "It cleared by itself.", "may come back"),
        ("relapsed", "The first fix did not hold.", "It had stayed away for 3"),
        ("escalated", "The incident is still open.", "no recovery has been verified"),
    ],
)
def test_each_ending_is_told_as_it_was(stories, api, story, summary, outcome):
    told = read(api, getattr(stories, story)())

    assert summary in told["Summary"]
    assert outcome in told["Whether it held"]
    assert "Not sure" not in "".join(told.values())


@pytest.mark.parametrize("after_the_fix", [False, True])
def test_a_rejected_cause_is_told_only_as_ruled_out(stories, api, after_the_fix):
    incident = stories.fixed() if after_the_fix else stories.rejected()
    if after_the_fix:
        reject_cause(incident.pk, actor=stories.person, note="That folder is only scratch space")

    told = read(api, incident)

    assert (
        "No cause was established. One was proposed, and approver rejected it." in told["Summary"]
    )
    lead, _heading, ruled_out = told.pop("Root cause").partition("### Ruled out")
    assert CAUSE in ruled_out and "only scratch space" in ruled_out
    assert CAUSE not in lead + "".join(told.values())


def test_a_denied_fix_a_report_by_hand_and_a_merge_are_told(stories, api):
    incident = stories.diagnosed()
    waiting = approvals.pending_request(incident.pk)
    approvals.deny(waiting.pk, actor=stories.person, reason="The auditors need these logs")
    reported = report_incident("Slow pages", actor=stories.person, description="Ten seconds a page")
    run_jobs()
    assert "The symptom: Ten seconds a page." in read(api, reported)["Summary"]
    actions.comment(reported.pk, "Support has 30 calls.", actor=stories.person)

    assert api.post(url(reported, "merge"), {"into": incident.pk}).status_code == 200
    run_jobs()

    told = read(api, incident)
    assert "It was denied by approver. The auditors need these logs." in told["What was done"]
    assert "No fix has been made so far." in told["What was done"]
    assert "Support has 30 calls." in told["Timeline"]
    assert f"merged into incident \\#{incident.pk}" in read(api, reported)["Summary"]


def test_a_failed_script_is_told_by_what_it_is_for(local_machine, dials, approver, api, timeline):
    register_pool(local_machine)[0].commands.update(description="Grow the pool")
    args = {"script": "script", "parameters": {"by": "5"}}
    step = {"action": "run_script", "target": "cart", "args": args}
    dials.add("gauge")
    incident, request = awaiting_approval(step, checked=[], verify=[reads("gauge", 9)])
    approvals.approve(request.pk, actor=approver)
    run_out_the_gates(timeline)

    told = read(api, incident)

    assert "Grow the pool. It did not pass its checks, and was undone." in told["What was done"]
    assert "A fix was tried, and did not pass its checks." in told["Summary"]
    assert str(local_machine.programs) not in "".join(told.values())


def test_a_fix_keeps_its_warning_and_the_alerts_chart_says_what_it_shows(stories, api):
    incident = stories.diagnosed()
    Step.objects.update(warnings=["It lasts until a restart."])
    chart = add_chart(incident, incident.diagnoses.current())
    Evidence.objects.filter(pk=chart.pk).update(probe="alert_rule", summary="It does not fire.")

    told = read(api, stories.estate.approve(incident))

    assert "It lasts until a restart." in told["What was done"]
    assert "The metric that the alert watches." in told["Root cause"]


def test_the_impact_is_the_one_on_the_incidents_page(stories, api, console):
    incident = stories.escalated()
    Incident.objects.update(impact=0.285)

    (shown,) = re.findall(r"Impact: (\d+%)", console.get(incident.get_absolute_url()).text)

    assert f"Impact score: {shown}." in read(api, incident)["Impact"]


def test_words_survive_new_versions_and_are_never_overwritten_unseen(stories, api):
    incident, colleague = stories.escalated(), ApiClient(Role.RESPONDER)
    first = api.get(url(incident, "report")).json()
    generated = first["sections"][0]["text"]

    assert edit(api, incident, "impact", first["sections"][1]["text"], version=1).status_code == 200
    assert api.get(url(incident, "report")).json() == first
    for _twice in range(2):
        assert edit(api, incident, "summary", "**Ours**", version=1).status_code == 200
    for stale in ({"version": 1}, {}):
        assert edit(colleague, incident, "summary", "Theirs", **stale).status_code == 409
        assert edit(colleague, incident, "summary", "", **stale).status_code == 409
    assert edit(colleague, incident, "lessons", "password=hunter2", version=1).status_code == 200
    assert edit(api, incident, "summary", "x", version=99).status_code == 400
    assert edit(api, incident, "nothing", "x").status_code == 400
    assert "has changed since" not in read(api, incident)["Summary"]

    actions.resolve(incident.pk, actor=stories.person)
    run_jobs()

    told, latest = read(api, incident), api.get(url(incident, "report")).json()["version"]
    assert latest == 4
    assert "**Ours**" in told["Summary"] and "**Status:** Resolved" in told["Summary"]
    assert "The cause or the outcome has changed since." in told["Summary"]
    assert "password=" in told["Lessons"] and "hunter2" not in told["Lessons"]
    edit(api, incident, "summary", "**Ours**", version=latest)
    assert "has changed since" not in read(api, incident)["Summary"]
    edit(colleague, incident, "summary", "", version=latest + 1)
    assert generated[:60] in read(api, incident)["Summary"]


def test_without_a_model_no_draft_is_offered(stories, api, console):
    incident = stories.escalated()

    assert "Draft with" not in console.get(f"/incidents/{incident.pk}/report/").text
    assert "No model" in api.post(url(incident, "draft-report")).text
    assert api.get(url(incident, "report/draft")).status_code == 404


def test_a_models_draft_is_only_offered_and_is_marked_when_used(stories, api, console, request):
    incident = stories.resolved_by_hand()
    model, page = request.getfixturevalue("model"), f"/incidents/{incident.pk}/report/"
    model.will(refusal("Out of credit", 402))
    api.post(url(incident, "draft-report"))
    run_jobs()
    assert "Out of credit" in console.get(page).text

    model.will({"summary": "Carts failed. ![x](http://e.example/x) [y](http://e.example)"})
    api.post(url(incident, "draft-report"))
    run_jobs()

    assert SYMPTOM in str(data_of(model.requests[-1]))
    shown = console.get(page).text
    assert "Carts failed." in shown and "not part of the report" in shown
    assert 'href="http://e.example' not in shown
    assert "Carts failed." not in read(api, incident)["Summary"]
    drafted = api.get(url(incident, "report/draft")).json()["sections"]["summary"]
    edit(api, incident, "summary", drafted, from_draft=True)
    assert "Drafted by a model, and reviewed by" in read(api, incident)["Summary"]
    actions.reopen(incident.pk, actor=stories.person)
    assert api.get(url(incident, "report/draft")).status_code == 404


def test_a_report_of_the_last_release_opens_and_can_be_edited(stories, api, console):
    incident = stories.fixed()
    schemas = json.loads((ROOT / "tests/release/0.1.0/openapi.json").read_text())
    schemas, content = schemas["components"]["schemas"], incident.reports.last().content
    old = {name: content[name] for name in schemas["Content"]["properties"]}
    assert old.keys() < Content.model_fields.keys()
    for name, rows in {
        "Cause": [old["cause"]],
        "Entry": old["timeline"]["items"],
        "Reading": old["evidence"]["items"],
        "Fix": old["fixes"]["items"],
        "AlertCount": old["alerts"]["items"],
    }.items():
        for row in rows:
            for key in row.keys() - schemas[name]["properties"].keys():
                del row[key]
    version = incident.reports.last().version + 1
    incident.reports.create(version=version, created_at=clock.now(), content=old)

    for part in ("", "diff/", "html/", "markdown/"):
        assert console.get(f"/incidents/{incident.pk}/report/{part}").status_code == 200
    assert CAUSE in read(api, incident)["Summary"]
    assert edit(api, incident, "summary", "Ours", version=version).status_code == 200
    write_report(incident.pk)
    assert "Ours" in read(api, incident)["Summary"]


PIECES = [
    *"\\`*[]()<>!#: \n",
    *("\n\n", "```", "===", "<img src=x>", "<script>", "![a](http://e/x)", "[a]", "(data:x)"),
    *("[a]: http://e/x", "[b](javascript:x)", "<http://e>", "text"),
]


@given(st.lists(st.sampled_from(PIECES)).map("".join))
@example("\\\\<img src=x>")
@example("```\nopen")
@example("[![a](http://e/x)](http://e)")
def test_what_a_person_writes_brings_no_html_image_or_script_link(text):
    exported = MarkdownIt("commonmark").render(f"{safe_markdown(text)}\n\n## Next\n")

    assert exported.endswith("<h2>Next</h2>\n")
    for html in (markdown_html(text), exported):
        assert not re.search('<img|<script|href="(?!http)', html)


@given(st.lists(st.none() | st.floats(-1e6, 1e6), min_size=1, max_size=80))
def test_a_thinned_curve_keeps_its_ends_and_extremes(values):
    points = list(enumerate(values))

    kept = thinned(points, 10)

    assert len(kept) <= 10 and (kept[0], kept[-1]) == (points[0], points[-1])
    for pick in (min, max):
        before, after = (
            pick((v for _, v in it if v is not None), default=0) for it in (points, kept)
        )
        assert before == after
