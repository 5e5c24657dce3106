"""What the product keeps from an incident for the next one."""

from aiops.core.jobs import JobKind
from aiops.pipeline.registry import Handler
from incidents import stages
from learning.corpus import index_incident
from learning.retrieval import vectors
from remediation.outcomes import latest_outcome
from runbooks import versions


def learn_from(incident_id: int) -> None:
    outcome = latest_outcome(incident_id)
    if outcome and outcome.failed_gate and outcome.proposal and outcome.proposal.runbook:
        reason = f"Its fix failed verification in incident #{incident_id}."
        versions.flag(outcome.proposal.runbook, reason, execution_id=outcome.execution_id)
    index_incident(incident_id)


HANDLERS: dict[JobKind, Handler] = {
    stages.LEARN: lambda key: learn_from(int(key)),
    vectors.EMBED: lambda _: vectors.embed_new_texts(),
    versions.INSTALL_LIBRARY: lambda _: versions.install_library(),
}
