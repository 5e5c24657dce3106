"""What the product keeps from an incident for the next one."""

from aiops.core.roles import Actor
from aiops.jobs import queue
from incidents import stages
from incidents.models import Incident
from learning.corpus import index_incident
from learning.drafting.from_incident import draft_from_incident
from learning.proof import confirmed_causes
from learning.reports.versions import write_report
from runbooks.backtest import Backtest, backtest
from runbooks.schema import Definition


def learn_from(incident_id: int) -> None:
    index_incident(incident_id)
    if draft_from_incident(incident_id):
        # The card links to the draft.
        queue.enqueue(stages.ANNOUNCE, incident_id)
    write_report(incident_id)


def run_backtest(definition: Definition, *, actor: Actor) -> Backtest:
    """On the incidents that `actor` may see. It writes nothing and reads no live system."""
    return backtest(
        definition, Incident.objects.visible_to(actor), confirmed_causes, actor.team_ids
    )
