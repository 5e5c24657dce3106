"""A look at one service, or at all that is unwell, through the site's own connections.

It needs no incident, and stores nothing.
"""

from dataclasses import asdict, replace
from datetime import timedelta

from django.utils.translation import gettext as _
from pydantic import TypeAdapter

from aiops.connectors.errors import ConnectorError
from aiops.connectors.guard import guarded
from aiops.core import clock
from aiops.core.errors import NotFoundError, RefusedError
from aiops.core.redaction import redact, redact_json
from incidents.alerts.scope import leading_alerts_of_each
from incidents.alerts.triage.ranking import reachable
from incidents.catalog.reach import Reach
from incidents.catalog.resource import Resource
from incidents.catalog.topology import load_topology
from incidents.evidence.probes.base import Scope
from incidents.investigation.diagnose import Report, diagnose
from incidents.investigation.look.question import Alarm
from incidents.investigation.questions import alarms_of, is_near, question_for
from incidents.models import Incident

# With no alert to say when the trouble began, this much of the past counts as part of it.
_LATELY = timedelta(minutes=15)
_MOST_INCIDENTS = 20
_REPORT = TypeAdapter(Report)


def scope_of(resource: Resource) -> Scope:
    now = clock.now()
    return Scope(resource, now, since=now - _LATELY)


def look_at_service(resource: Resource, reach: Reach | None = None) -> Report:
    """A resource with no name stands for all in its place. Raises RefusedError if it cannot."""
    scope, name = scope_of(resource), resource.service or resource.host
    beneath = reachable({name}, load_topology(*resource.place).callees) if name else set()
    alarms = [it for it in _alarms(scope) if not name or str(it.resource) == name]
    with guarded(read_only=True) as guard:
        question = question_for(scope, alarms)
        question = replace(question, suspects=sorted(beneath), fresh_after=question.now)
        try:
            report = diagnose(
                question, name, reach.has_component if reach else None, resource.place
            )
        except NotFoundError:
            raise RefusedError(
                _("Nothing reads %(name)s. Have Prometheus scrape it, or register a target for it.")
                % {"name": name}
            ) from None
        except (ConnectorError, RefusedError) as error:
            raise RefusedError(redact(guard.scrub(str(error)))) from None
    return _REPORT.validate_python(redact_json(guard.scrub(asdict(report))))


def _alarms(scope: Scope) -> list[Alarm]:
    incidents = list(Incident.objects.open().order_by("-pk")[:_MOST_INCIDENTS])
    firing = [it for its in leading_alerts_of_each(incidents).values() for it in its if it.firing]
    alarms = alarms_of(firing, scope, "") if firing else []
    return [it for it in alarms if is_near(it.resource, scope.resource)]
