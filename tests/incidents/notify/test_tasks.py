from aiops.chat.taps import answer_tap
from aiops.connectors.cards import Tap, Verb
from aiops.workflows.investigation.diagnoses import store_diagnosis
from aiops.workflows.paging.cards import offered_buttons
from incidents import lifecycle, stages
from incidents.catalog.resource import Resource
from incidents.investigation.conclusions import Conclusion
from incidents.investigation.models import Diagnosis
from incidents.notify.models import Page
from incidents.states import Event
from remediation import approvals
from tests.support.jobs import run_jobs
from tests.support.paged_incidents import TRIAGED, move, open_incident, settle


def test_a_task_pages_and_is_completed_from_the_card(chat, room, spool, approver):
    incident = open_incident(service="checkout")
    move(incident, *TRIAGED)
    steps = [{"human": "Copy the logs of ${service}."}, {"action": "clean_disk", "target": "spool"}]
    blamed = Resource(service="checkout")
    finding = Conclusion(Diagnosis.Source.RUNBOOK, "Full.", 0.9, blamed, proposal={"steps": steps})
    store_diagnosis(incident, finding, confirmed=True)
    lifecycle.transition(incident.pk, Event.RCA_CONFIRMED)
    run_jobs(stages.PLAN)
    approvals.approve(approvals.pending_request(incident.pk).pk, actor=approver)
    run_jobs(stages.EXECUTE)
    settle()

    assert Page.objects.filter(reason="escalated", text__contains="Copy the logs of checkout.")
    assert {"Task done", "Task cannot be done"} <= set(chat.buttons())
    assert (spool / "old.log").exists()

    incident.refresh_from_db()
    (done,) = [button for button in offered_buttons(incident) if button.verb is Verb.TASK_DONE]
    tap = Tap("ray", incident.messages.get().reference, done)
    assert "goes on" in answer_tap(room, tap)
    assert "nothing was changed" in answer_tap(room, tap)
    run_jobs(stages.EXECUTE)

    assert incident.plans.get().steps.first().answered_by == "ray"
    assert not (spool / "old.log").exists()
