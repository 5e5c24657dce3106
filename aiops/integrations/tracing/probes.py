from collections.abc import Collection, Sequence

from django.utils.translation import gettext as _
from pydantic import Field

from aiops.connectors.errors import ConnectorError
from aiops.connectors.kinds import integrated_kinds
from aiops.connectors.traces import TraceStore
from aiops.core.errors import RefusedError
from aiops.core.language import clauses
from aiops.integrations.tracing.findings import nothing_found, reported
from incidents.catalog.models import Target
from incidents.evidence.models import Evidence
from incidents.evidence.probes.base import Probe, Reading, Scope, Signal, Value
from incidents.evidence.traces.comparison import FEWEST, Comparison
from incidents.evidence.traces.sampling import open_store, read_and_compare, trace_connections
from incidents.investigation.look.examinations import findings_of


class Traces(Probe):
    """Compares a service's traces with earlier ones: where its errors begin, and its time goes."""

    # It names no `subjects`, since a trace crosses the services of any team.
    name = "traces"
    signal = Signal.TRACE
    gives = {
        "culprit": "The service in which the errors begin or, if none do, that adds the time.",
        "operation": "The operation in which it does so.",
        "failing_share": "The share of the service's recent requests that fail, from 0 to 1.",
        "slow_share": "The share that are much slower than before.",
        "added_seconds": "The time that the slowest step adds to a slow request.",
    }
    healthy = {
        "culprit": ("",),
        "operation": ("",),
        "failing_share": (0,),
        "slow_share": (0,),
        "added_seconds": (0,),
    }

    service: str = Field("", max_length=253, description="By default, the incident's.")
    store: str = Field("", description="A connection. By default, the first that has the service.")

    @classmethod
    def can_work(cls, targets: Sequence[Target], connected: Collection[str]) -> bool:
        return any(kind.traces and name in connected for name, kind in integrated_kinds().items())

    def run(self, scope: Scope) -> Reading:
        if not (service := self.service or scope.resource.service):
            raise RefusedError(_("The incident names no service. Give one."))
        store, found = self._compare(service, scope)
        values: dict[str, Value] = dict.fromkeys(self.gives)
        if found.total >= FEWEST:
            values["failing_share"] = round(found.failed / found.total, 3)
        if found.slow is not None:
            values |= {
                "culprit": "",
                "operation": "",
                "slow_share": round(found.slow / found.total, 3),
            }
            values["added_seconds"] = round(sum(it.added_seconds for it in found.culprits), 3)
        if not found.culprits:
            return Reading(clauses(nothing_found(found), ""), values, component=service)
        first, now = found.culprits[0], scope.now.timestamp()
        causes = [reported(it, scope.resource, store) for it in found.culprits]
        assert causes[0].trace
        return Reading(
            " ".join(clauses(findings_of(it, now)[0].sentence, "") for it in causes),
            values | {"culprit": first.service, "operation": first.node.span.operation},
            component=first.service,
            shape=Evidence.Shape.TRACE,
            data=causes[0].trace.data(),
        )

    def _compare(self, service: str, scope: Scope) -> tuple[TraceStore, Comparison]:
        problems = []
        for connection in trace_connections():
            if self.store in ("", connection.name):
                try:
                    store = open_store(connection)
                    return store, read_and_compare(store, service, scope)
                except ConnectorError as error:
                    problems.append(f"{connection}: {error}")
        raise ConnectorError(
            " ".join(problems) or _("No such store of traces is configured for reading.")
        )
