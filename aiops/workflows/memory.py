"""What the product keeps from an incident for the next one."""

from aiops.jobs import queue
from aiops.jobs.queue import JobKind
from aiops.jobs.registry import Handler
from incidents import stages
from learning.corpus import index_incident
from learning.drafting.from_incident import draft_from_incident
from learning.retrieval import vectors
from runbooks import versions


def learn_from(incident_id: int) -> None:
    index_incident(incident_id)
    if draft_from_incident(incident_id):
        # The card links to the draft.
        queue.enqueue(stages.ANNOUNCE, incident_id)
    queue.enqueue(stages.REPORT, incident_id)


HANDLERS: dict[JobKind, Handler] = {
    stages.LEARN: lambda key: learn_from(int(key)),
    vectors.EMBED: lambda _: vectors.embed_new_texts(),
    versions.INSTALL_LIBRARY: lambda _: versions.install_library(),
}
