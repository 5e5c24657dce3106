"""All that is known of one service."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import Q, QuerySet

from aiops.core.roles import Actor
from aiops.core.types import JsonObject
from aiops.queries.base import one
from aiops.queries.coverage import ServiceCoverage, coverage_of
from aiops.queries.services import visible_services
from incidents.catalog.changes import changes_in
from incidents.catalog.models import Change, Dependency, Service
from incidents.catalog.places import Place
from incidents.catalog.services import is_own
from incidents.coverage.models import ServiceLook
from incidents.investigation.models import Diagnosis
from incidents.models import Incident

_RECENT = 10
# All that is told of a cause in another team's service.
_OUTLINE = ("component", "failure_mode", "confirmed")


@dataclass(frozen=True)
class Neighbour:
    name: str
    guessed: bool
    # None if it is another team's.
    id: int | None


@dataclass(frozen=True)
class LastLook:
    asked_at: datetime
    # None while it runs.
    finished_at: datetime | None
    causes: list[JsonObject]
    also_noticed: list[str]
    unread: list[str]
    problem: str


@dataclass(frozen=True)
class ServiceDetail:
    coverage: ServiceCoverage
    callers: list[Neighbour]
    dependencies: list[Neighbour]
    incidents: list[Incident]
    changes: list[Change]
    look: LastLook | None


def service_detail(service_id: int, actor: Actor) -> ServiceDetail:
    service = one(visible_services(actor), pk=service_id)
    here = {"service": service.name} | {
        f"{part}__in": ["", value] for part, value in service.place._asdict().items() if value
    }
    visible = Incident.objects.visible_to(actor).filter(merged_into=None)
    blamed = Diagnosis.objects.filter(**here).only_current().values("incident")
    incidents = visible.filter(Q(**here) | Q(pk__in=blamed))
    changes = changes_in(service.environment).filter(**here).order_by("-at")[:_RECENT]
    return ServiceDetail(
        coverage_of(visible_services(actor).filter(pk=service.pk))[0],
        _neighbours(service.called_by.all(), "caller", actor),
        _neighbours(service.calls.all(), "callee", actor),
        list(incidents.select_related("team").order_by("-pk")[:_RECENT]),
        [it for it in changes if is_own(actor, service.name, _place_of(it, service))],
        _last_look(service, actor),
    )


def _place_of(change: Change, service: Service) -> Place:
    """A change may name a place that the service does not, where another team has a namesake."""
    return Place(*(getattr(change, it) or getattr(service, it) for it in Place._fields))


def _neighbours(calls: QuerySet[Dependency], end: str, actor: Actor) -> list[Neighbour]:
    """A call that anything knows is no guess."""
    living = calls.filter(**{f"{end}__retired_at": None}).select_related(end)
    guessed = {getattr(call, end): call.guessed for call in living.order_by("-guessed")}
    return [
        Neighbour(it.name, guessed[it], it.pk if _is_visible(it, actor) else None)
        for it in sorted(guessed, key=str)
    ]


def _is_visible(service: Service, actor: Actor) -> bool:
    return actor.team_ids is None or service.team_id in actor.team_ids


def _last_look(service: Service, actor: Actor) -> LastLook | None:
    if not (look := ServiceLook.objects.filter(service=service).first()):
        return None
    report, times = look.report, (look.asked_at, look.finished_at)
    causes, unread = report.get("causes", []), report.get("unread", [])
    if actor.team_ids is None:
        return LastLook(*times, causes, report.get("also_noticed", []), unread, look.problem)

    def told(cause: JsonObject) -> JsonObject:
        place = Place(service.environment, cause["cluster"], cause["namespace"])
        if is_own(actor, cause["component"], place):
            return cause | {"breaks": [], "evidence": []}
        return {name: cause[name] for name in _OUTLINE}

    own = [text for text in unread if service.name in text.replace(",", " ").split()]
    return LastLook(*times, [told(it) for it in causes], [], own, look.problem)
