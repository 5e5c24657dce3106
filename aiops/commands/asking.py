"""Asking the agent: from the console, the API, a chat or a terminal."""

from django.utils.translation import gettext_noop as _
from pydantic import Field

from aiops.audit import trail
from aiops.commands.base import IncidentCommand, Text
from aiops.core.language import recorded
from aiops.core.roles import Actor
from aiops.queries import looks
from aiops.queries.situation import Situation
from incidents.investigation import conversation
from incidents.investigation.gateway import has_model
from incidents.investigation.models import Question
from incidents.investigation.service_question import Answered, Progress, answer_about
from learning import knowledge
from learning.retrieval.search import Query


class Ask(IncidentCommand):
    name, label = "ask", _("Ask the agent")
    about = _("It may run probes to answer. It changes nothing.")

    text: Text = Field(title=_("Your question"))

    @classmethod
    def offered(cls, now: Situation) -> bool:
        """With no model the answer is a look, which the page shows anyway."""
        return has_model()

    def run(self, incident_id: int, actor: Actor) -> None:
        self.about_incident(incident_id, actor)

    def about_incident(
        self, incident_id: int, actor: Actor, readers: frozenset[int] | None = None
    ) -> Question:
        """A job answers it. `readers` confines the answer to those teams too."""
        return conversation.ask_follow_up(incident_id, self.text, actor=actor, readers=readers)

    def about_service(
        self, actor: Actor, progress: Progress, name: str = "", environment: str = ""
    ) -> Answered:
        """Answered here and now, about `name` or else the service that the question names."""
        actor.require(self.role)
        text = conversation.checked_question(self.text)
        resource = (
            looks.resource_named(actor, name, environment)
            if name
            else looks.resource_mentioned(actor, text, environment)
        )
        summary = recorded("Asked the agent: %(text)s", text=text)
        trail.record(trail.Kind.INVESTIGATION, "asked", actor, summary)
        passages = knowledge.passages(Query.of(text)) if has_model() else []
        reach = looks.reach_without_incident(actor, resource.environment)
        return answer_about(resource, text, passages, reach, progress)
