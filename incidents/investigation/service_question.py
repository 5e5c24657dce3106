"""Answers a question that no incident stands behind. It only reads, and so pages nobody.

Its asker waits for it, so unlike an incident's run it is not stored to be taken up again.
"""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field

from django.utils.translation import gettext as _

from aiops.connectors.llm import ModelError
from aiops.core import clock
from aiops.core.errors import RefusedError
from aiops.core.language import recorded
from aiops.core.types import JsonObject
from incidents.alerts.triage.ranking import reachable
from incidents.catalog.reach import Reach, labels_of
from incidents.catalog.resource import Resource
from incidents.catalog.topology import load_topology
from incidents.evidence.models import Evidence
from incidents.evidence.observer import Observer
from incidents.evidence.probes import PROBES
from incidents.investigation import briefing, protocol, runs
from incidents.investigation.agent import observe_all
from incidents.investigation.compression import excerpt, without_repeats
from incidents.investigation.conclusions import Passage
from incidents.investigation.diagnose import Report
from incidents.investigation.gateway import Gateway, has_model
from incidents.investigation.models import InvestigationSettings
from incidents.investigation.protocol import Answer
from incidents.investigation.service_look import look_at_service, scope_of

Progress = Callable[[str], None]

_MOST_CALLS = 30


@dataclass
class Answered:
    # The service or host that was looked at. Empty for all that is unwell.
    about: str
    look: Report | None = None
    # The model's, and what it rests on beside the look.
    answer: str = ""
    evidence: list[str] = field(default_factory=list)
    # Why there is no look, or no answer of a model.
    problems: list[str] = field(default_factory=list)


def answer_about(
    resource: Resource,
    text: str,
    knowledge: Sequence[Passage],
    reach: Reach | None,
    progress: Progress,
) -> Answered:
    """Raises RefusedError if there is neither a look nor an answer."""
    result = Answered(str(resource))
    progress(
        _("Looking at %(name)s.") % {"name": resource}
        if result.about
        else _("Looking at all that is unwell.")
    )
    try:
        result.look = look_at_service(resource, reach)
    except RefusedError as error:
        result.problems.append(str(error))
    if not has_model():
        result.problems.append(_("No model is configured, so only the look can answer."))
    else:
        observer = Observer(None, scope_of(resource), runs.AGENT.name, reach=reach)
        try:
            _converse(result, text, knowledge, observer, progress)
        except ModelError as error:
            result.problems.append(_("The agent has no answer. %(reason)s") % {"reason": error})
    if not (result.look or result.answer):
        raise RefusedError(" ".join(result.problems))
    return result


def _converse(
    result: Answered,
    text: str,
    knowledge: Sequence[Passage],
    observer: Observer,
    progress: Progress,
) -> None:
    settings = InvestigationSettings.load()
    gateway = Gateway(None, clock.now() + settings.max_time, settings.max_tokens)
    known, offered = _briefing(result, observer, knowledge)
    seen: dict[int, Evidence] = {}
    excerpts: list[JsonObject] = []
    objections: list[str] = []
    for rounds_left in reversed(range(settings.max_rounds)):
        progress(_("Asking the model."))
        data = known | {
            "now": f"{clock.now():%Y-%m-%d %H:%M:%S} UTC",
            "evidence": without_repeats(reversed(excerpts)),
            "problems_with_your_last_reply": objections,
            "rounds_left_after_this": rounds_left,
            "question": text,
        }
        purpose = recorded("answer a question")
        reply = gateway.ask(Answer, purpose, protocol.answering(offered), data)
        probes = [it for it in reply.probes if it.probe in PROBES]
        objections = [f"There is no evidence {it}." for it in reply.evidence if it not in seen]
        if reply.answer.strip() and not objections and not probes:
            result.answer = reply.answer.strip()
            result.evidence = [str(seen[it]) for it in dict.fromkeys(reply.evidence)]
            return
        objections += [
            f"There is no probe {it.probe!r}." for it in reply.probes if it not in probes
        ]
        if probes and rounds_left:
            progress(_("Running %(probes)s.") % {"probes": ", ".join(it.probe for it in probes)})
            until = clock.now() + settings.probe_timeout
            for look, evidence in list(observe_all([(observer, it) for it in probes], until)):
                seen[evidence.pk] = evidence
                excerpts.append(excerpt(evidence, look.selection(), gateway))
    raise ModelError(recorded("Its %(rounds)s rounds are used up.", rounds=settings.max_rounds))


def _briefing(
    result: Answered, observer: Observer, knowledge: Sequence[Passage]
) -> tuple[JsonObject, list[str]]:
    """What the model is shown in every round, and the probes that it is offered."""
    resource, reach = observer.scope.resource, observer.reach
    topology = load_topology(*resource.place)
    causes = result.look.causes if result.look else []
    names = {result.about, *(it.component for it in causes)} - {""}
    names |= reachable(names, topology.callees)
    near = (it for it in sorted(topology.calls) if not names or it[0] in names)
    edges = [
        it for it in near if not reach or all(reach.has_service(end, resource.place) for end in it)
    ][:_MOST_CALLS]
    targets = briefing.targets_of(resource.environment, names, edges, set())
    targets = [it for it in targets if not reach or reach.admits(labels_of(it.resource))]
    return {
        "about": result.about,
        "look": asdict(result.look) if result.look else result.problems,
        "calls": [f"{caller} -> {callee}" for caller, callee in edges],
        "targets": briefing.by_component(targets),
        "knowledge": [asdict(passage) for passage in knowledge],
    }, briefing.working_probes(targets)
