from collections.abc import Mapping
from datetime import timedelta

from django.db.models import Q
from django.utils.translation import gettext as _
from pydantic import Field

from aiops.core.durations import Duration, format_duration
from aiops.core.errors import RefusedError
from aiops.core.language import clauses, recorded
from incidents.catalog.changes import changes_in
from incidents.catalog.reach import labels_of
from incidents.evidence.probes.base import Probe, Reading, Scope, Signal, table

_SHOWN = 50


class RecentChanges(Probe):
    """The deploys and other changes that were reported for a service or a machine."""

    name = "recent_changes"
    signal = Signal.CHANGE
    gives = {
        "count": "How many came in the window before the incident began.",
        "minutes_before": "How long before it the last of those came.",
        "kind": "The kind of that one, as deploy.",
        "count_since": "How many came after it began, and so did not cause it.",
    }

    component: str = Field("", description="A service or a machine. By default, the incident's.")
    window: Duration = Field(timedelta(hours=1), gt=timedelta(0), le=timedelta(days=7))

    def subjects(self, scope: Scope) -> list[Mapping[str, str]]:
        resource = scope.resource
        name = self.component or resource.service or resource.node or resource.host
        return [labels_of(resource.beside("")) | {"app": name, "host": name}]

    def run(self, scope: Scope) -> Reading:
        resource = scope.resource
        component = self.component or resource.service or resource.node or resource.host
        if not component:
            raise RefusedError(_("The incident names no service or machine. Name a component."))
        changes = (
            changes_in(scope.environment)
            .filter(
                Q(service=component) | Q(node=component) | Q(host=component),
                at__range=(scope.since - self.window, scope.now),
            )
            .order_by("-at")
        )
        if resource.cluster:
            changes = changes.filter(cluster__in=["", resource.cluster])
        if resource.namespace and component == resource.service:
            changes = changes.filter(namespace__in=["", resource.namespace])
        earlier = changes.filter(at__lte=scope.since)
        last, count, window = earlier.first(), earlier.count(), format_duration(self.window)
        summary = recorded(
            "%(count)s changes to %(component)s in the %(window)s before the incident",
            count=count,
            component=component,
            window=window,
        )
        return Reading(
            clauses(summary, recorded("the last: %(change)s", change=last.summary) if last else ""),
            {
                "count": count,
                "minutes_before": (scope.since - last.at) / timedelta(minutes=1) if last else None,
                "kind": last.kind if last else None,
                "count_since": changes.count() - count,
            },
            recorded("changes to %(component)s", component=component),
            component=component,
            data=table(
                ["time", "kind", "summary", "author"],
                (
                    [
                        f"{change.at:%Y-%m-%d %H:%M:%S %Z}",
                        change.kind,
                        change.summary,
                        change.author,
                    ]
                    for change in changes[:_SHOWN]
                ),
            ),
        )
