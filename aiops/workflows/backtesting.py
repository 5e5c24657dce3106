"""Holds a runbook against the causes that people have confirmed."""

from aiops.core.roles import Actor
from incidents.models import Incident
from learning.proof import confirmed_causes
from runbooks.backtest import Backtest, backtest
from runbooks.schema import Definition


def run_backtest(definition: Definition, *, actor: Actor) -> Backtest:
    """On the incidents that `actor` may see. It writes nothing and reads no live system."""
    return backtest(
        definition, Incident.objects.visible_to(actor), confirmed_causes, actor.team_ids
    )
