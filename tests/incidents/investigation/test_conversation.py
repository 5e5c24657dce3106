import pytest

from aiops.accounts.access import actor_for
from aiops.core.errors import ForbiddenError, RefusedError
from aiops.core.roles import Role
from incidents.catalog.models import Team
from incidents.investigation import conversation
from tests.support.incidents import incident_in
from tests.support.jobs import run_jobs
from tests.support.people import make_user

pytestmark = pytest.mark.django_db


def test_only_a_responder_of_the_incident_talks_to_the_agent(model):
    incident = incident_in()
    viewer = make_user("viewer", Role.VIEWER)
    outsider = make_user("outsider", teams=[Team.objects.create(name="other")])

    for actor in map(actor_for, (viewer, outsider)):
        with pytest.raises(ForbiddenError):
            conversation.ask_follow_up(incident.pk, "Why?", actor=actor)
        with pytest.raises(ForbiddenError):
            conversation.answer_question(incident.pk, 1, "No.", actor=actor)
        with pytest.raises(ForbiddenError):
            conversation.cancel(incident.pk, actor=actor)


@pytest.mark.parametrize(("text", "message"), [(" ", "is empty"), ("?" * 2001, "longer than")])
def test_a_question_that_cannot_be_answered_is_refused(responder, text, message):
    with pytest.raises(RefusedError, match=message):
        conversation.ask_follow_up(incident_in().pk, text, actor=responder)


def test_waiting_questions_are_few_and_can_be_withdrawn(model, responder):
    incident = incident_in()
    for _ in range(3):
        conversation.ask_follow_up(incident.pk, "Why?", actor=responder)
    with pytest.raises(RefusedError, match="waiting already"):
        conversation.ask_follow_up(incident.pk, "Why?", actor=responder)

    conversation.cancel(incident.pk, actor=responder)
    run_jobs(conversation.FOLLOW_UP)

    assert model.requests == []
    assert not incident.questions.filter(closed_at=None).exists()
