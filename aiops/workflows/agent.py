from aiops.jobs.queue import JobKind
from aiops.jobs.registry import Handler
from incidents.investigation.conversation import END_WAITS, FOLLOW_UP, end_waits
from incidents.investigation.follow_up import answer_follow_ups
from learning import knowledge
from learning.retrieval.search import Query

HANDLERS: dict[JobKind, Handler] = {
    END_WAITS: lambda key: end_waits(int(key)),
    FOLLOW_UP: lambda key: answer_follow_ups(
        int(key), lambda question: knowledge.passages(Query.of(question))
    ),
}
