from typing import Any

from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from aiops.api import serializers
from aiops.api.authentication import actor_of
from aiops.api.base import (
    Listing,
    Query,
    documented,
    parsed,
    reply,
    shows,
)
from aiops.api.serializers import IncidentDetailSerializer
from aiops.commands.alerts import Report
from aiops.commands.base import IncidentCommand
from aiops.queries.evidence import evidence_of
from aiops.queries.filters import AlertFilter, IncidentFilter, listed_alerts, listed_incidents
from aiops.queries.situation import Situation
from incidents.alerts.confinement import status_reason_for
from incidents.evidence.models import Evidence


class Alerts(Listing):
    """Alert episodes, newest first."""

    serializer_class, query = serializers.AlertSerializer, listed_alerts
    filterset_class = AlertFilter


class Incidents(Listing):
    """Incidents, newest first."""

    serializer_class, query = serializers.IncidentSerializer, listed_incidents
    filterset_class = IncidentFilter

    def paginate_queryset(self, queryset: Any) -> Any:
        page, actor = super().paginate_queryset(queryset), actor_of(self.request)
        for incident in page or ():
            incident.status_reason = status_reason_for(actor, incident)
        return page

    @documented(Report, IncidentDetailSerializer, 201)
    def post(self, request: Request) -> Response:
        return _detail(parsed(Report, request).run(actor_of(request)).pk, request, 201)


class IncidentDetail(APIView):
    """One incident, with its cause, its plan and the actions that are open to the token."""

    get = shows(Situation, IncidentDetailSerializer)


def _part(name: str) -> Query:
    return lambda incident_id, actor: getattr(Situation(incident_id, actor), name)


class Timeline(Listing):
    """The incident's audit entries, and the comments on those merged into it, newest first."""

    serializer_class, query = serializers.AuditEntrySerializer, _part("timeline")


class EvidenceList(Listing):
    """What probes saw, newest first."""

    serializer_class, query = serializers.EvidenceSerializer, _part("evidence")


class EvidenceDetail(APIView):
    """What one probe saw."""

    get = shows(evidence_of, serializers.EvidenceSerializer)


class Pages(Listing):
    """Who was paged about the incident, newest first."""

    serializer_class, query = serializers.PageSerializer, _part("pages")


class Exchanges(Listing):
    """What models were sent, after redaction, and what they answered."""

    serializer_class, query = serializers.ExchangeSerializer, _part("exchanges")


def incident_command(command: type[IncidentCommand]) -> type[APIView]:
    makes_evidence = command.name == "run_probe"

    class View(APIView):
        @documented(
            command,
            serializers.EvidenceSerializer if makes_evidence else IncidentDetailSerializer,
        )
        def post(self, request: Request, id: str) -> Response:
            now = Situation(int(id), actor_of(request))
            made = parsed(command, request).run(now.incident.pk, now.actor)
            if isinstance(made, Evidence):
                return Response(serializers.EvidenceSerializer(made).data)
            return _detail((made or now.incident).pk, request)

    return View


def _detail(incident_id: int, request: Request, status: int = 200) -> Response:
    return reply(
        request, IncidentDetailSerializer, Situation(incident_id, actor_of(request)), status
    )
