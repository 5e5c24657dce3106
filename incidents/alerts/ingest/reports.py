from uuid import uuid4

from django.db import transaction
from django.db.models import Exists, OuterRef, Q
from django.utils.translation import gettext as _

from aiops.core.errors import ForbiddenError, RefusedError
from aiops.core.redaction import redact
from aiops.core.roles import Actor, Role
from aiops.jobs import queue
from incidents import actions, stages
from incidents.alerts.envelope import Envelope
from incidents.alerts.ingest.sources import built_in_source
from incidents.alerts.models import Alert, AlertStatus, Source
from incidents.alerts.senders.base import LONGEST_NAME
from incidents.alerts.senders.labels import LONGEST_PART
from incidents.alerts.senders.reading import NEVER
from incidents.alerts.triage.batch import Batch
from incidents.alerts.triage.store import episode_of
from incidents.catalog.environments import PRODUCTION, canonical, crosses
from incidents.catalog.models import Target, Team
from incidents.catalog.resource import Resource
from incidents.catalog.services import is_own
from incidents.models import Incident
from incidents.states import Severity

LONGEST_DESCRIPTION = 20_000


@transaction.atomic
def report_incident(
    title: str,
    *,
    actor: Actor,
    description: str = "",
    severity: str = Severity.WARNING,
    service: str = "",
    team: Team | None = None,
    environment: str = "",
) -> Incident:
    """A report is an alert from a person, so it joins an open incident of the same service."""
    actor.require(Role.RESPONDER)
    title, service = " ".join(redact(title).split()), redact(service).strip()
    if not title:
        raise RefusedError(_("The title is empty."))
    for what, text, longest in (
        (_("title"), title, LONGEST_NAME),
        (_("service"), service, LONGEST_PART),
        (_("description"), description, LONGEST_DESCRIPTION),
    ):
        if len(text) > longest:
            raise RefusedError(
                _("The %(what)s can be at most %(longest)s characters long.")
                % {"what": what, "longest": f"{longest:,}"}
            )
    if severity not in Severity.values:
        raise RefusedError(
            _("The severity must be one of %(values)s.") % {"values": ", ".join(Severity.values)}
        )
    if team is None and actor.team_ids:
        team = Team.objects.filter(pk__in=actor.team_ids).first()

    labels = {"reported_by": actor.name, "service": service, "team": team.name if team else ""}
    envelope = Envelope(
        fingerprint=uuid4().hex,
        firing=True,
        name=title,
        severity=Severity(severity),
        lease_until=NEVER,
        labels={name: value for name, value in labels.items() if value},
        annotations={"description": redact(description).strip()},
        resource=Resource(
            service=service, environment=canonical(environment) or _main_environment()
        ),
    )
    source = built_in_source(Incident.Origin.MANUAL)
    batch, barred = Batch(actor), _barred(actor, envelope.resource)
    batch.reported_on = _open_incident(actor, envelope.resource)
    (episode,) = batch.take_in([(source.pk, batch.now, [envelope])])
    incident = Incident.objects.visible_to(actor).filter(pk=episode.incident_id or 0).first()
    if incident is None or incident.pk in barred:
        raise ForbiddenError(
            _("%(service)s is another team's. Ask them to report it.")
            % {"service": service or _("This")}
        )
    queue.enqueue(stages.READ_HEALTH, incident.pk)
    return incident


def _open_incident(actor: Actor, resource: Resource) -> int | None:
    """The latest that is about the service or, failing that, has an alert of it."""
    if not resource.service:
        return None
    alerting = Alert.objects.filter(incident=OuterRef("pk"), service=resource.service)
    incidents = Incident.objects.open().visible_to(actor).filter(triage__isnull=False)
    found = [
        (service == resource.service, pk)
        for pk, service, environment in incidents.filter(
            Q(service=resource.service) | Exists(alerting)
        ).values_list("pk", "service", "environment")
        if not crosses(environment, resource.environment)
    ]
    return max(found)[1] if found else None


def _main_environment() -> str:
    """Production, unless all the site's sources and targets are in one other."""
    named = {
        canonical(name)
        for model in (Source, Target)
        for name in model.objects.order_by().values_list("environment", flat=True).distinct()
    }
    return named.pop() if len(named) == 1 else PRODUCTION


@transaction.atomic
def reopen(incident_id: int, *, actor: Actor, reason: str = "") -> Incident:
    """Reopen an incident with its reports, which ended only because it did."""
    batch = Batch(actor)
    incident = actions.reopen(incident_id, actor=actor, reason=reason)
    ended = incident.alerts.filter(source__kind=Incident.Origin.MANUAL, status=AlertStatus.RESOLVED)
    episodes = list(map(episode_of, ended))
    for episode in episodes:
        episode.fire()
    batch.commit(episodes)
    return incident


def _barred(actor: Actor, resource: Resource) -> set[int]:
    """Other teams' open incidents: a report that joined one would let the reporter in."""
    if is_own(actor, resource.service, resource.place):
        return set()
    owned = Incident.objects.open().exclude(team=None)
    return set(owned.exclude(pk__in=owned.visible_to(actor)).values_list("pk", flat=True))
