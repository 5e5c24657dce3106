from typing import Any

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from aiops.api import serializers
from aiops.api.authentication import actor_of
from aiops.api.errors import ErrorSerializer
from aiops.api.serializers import IncidentDetailSerializer
from aiops.audit.models import AuditEntry
from aiops.commands.alerts import Report
from aiops.commands.base import ApprovalCommand, Command, IncidentCommand, SiteCommand
from aiops.queries.filters import AlertFilter, IncidentFilter, visible_alerts
from aiops.queries.situation import Situation, situation_of_request
from incidents.alerts.confinement import status_reason_for
from incidents.alerts.models import Alert
from incidents.evidence.models import Evidence
from incidents.investigation.models import Exchange
from incidents.models import Incident
from incidents.notify.models import Page
from incidents.notify.status import pages_of


def answers(success: Any, status: int = 200) -> dict[Any, Any]:
    return {status: success, "4XX": ErrorSerializer}


def documented(command: type[Command], success: Any, status: int = 200) -> Any:
    return extend_schema(
        operation_id=command.name,
        summary=command.label,
        description=f"{command.about} Needs the {command.role} role.",
        request=command if command.model_fields else None,
        responses=answers(success, status),
    )


class Alerts(ListAPIView[Alert]):
    """Alert episodes, newest first."""

    queryset = Alert.objects.none()
    serializer_class = serializers.AlertSerializer
    filterset_class = AlertFilter

    def get_queryset(self) -> QuerySet[Alert]:
        return visible_alerts(actor_of(self.request)).prefetch_related("source")


class Incidents(ListAPIView[Incident]):
    """Incidents, newest first."""

    queryset = Incident.objects.none()
    serializer_class = serializers.IncidentSerializer
    filterset_class = IncidentFilter

    def get_queryset(self) -> QuerySet[Incident]:
        incidents = Incident.objects.visible_to(actor_of(self.request))
        return incidents.select_related("team", "assignee").defer("context")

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

    @extend_schema(responses=answers(IncidentDetailSerializer))
    def get(self, request: Request, id: str) -> Response:
        return _detail(int(id), request)


class _IncidentPart(ListAPIView[Any]):
    # The `Situation`'s name for it.
    part: str

    def get_queryset(self) -> QuerySet[Any]:
        return getattr(Situation(int(self.kwargs["id"]), actor_of(self.request)), self.part)


class Timeline(_IncidentPart):
    """The incident's audit entries, and the comments on those merged into it, newest first."""

    part = "timeline"
    queryset = AuditEntry.objects.none()
    serializer_class = serializers.AuditEntrySerializer


class EvidenceList(_IncidentPart):
    """What probes saw, newest first."""

    part = "evidence"
    queryset = Evidence.objects.none()
    serializer_class = serializers.EvidenceSerializer


class EvidenceDetail(APIView):
    """What one probe saw."""

    @extend_schema(responses=answers(serializers.EvidenceSerializer))
    def get(self, request: Request, id: str, evidence_id: str) -> Response:
        found = get_object_or_404(Situation(int(id), actor_of(request)).evidence, pk=evidence_id)
        return Response(serializers.EvidenceSerializer(found).data)


class Pages(ListAPIView[Page]):
    """Who was paged about the incident, newest first."""

    queryset = Page.objects.none()
    serializer_class = serializers.PageSerializer

    def get_queryset(self) -> QuerySet[Page]:
        return pages_of(Situation(int(self.kwargs["id"]), actor_of(self.request)).incident.pk)


class Exchanges(_IncidentPart):
    """What models were sent, after redaction, and what they answered."""

    part = "exchanges"
    queryset = Exchange.objects.none()
    serializer_class = serializers.ExchangeSerializer


def incident_command(command: type[IncidentCommand]) -> Any:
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

    return View.as_view()


def approval_command(command: type[ApprovalCommand]) -> Any:
    class View(APIView):
        @documented(command, IncidentDetailSerializer)
        def post(self, request: Request, id: str) -> Response:
            now = situation_of_request(int(id), actor_of(request))
            parsed(command, request).run(int(id), now.actor)
            return _detail(now.incident.pk, request)

    return View.as_view()


def site_command(command: type[SiteCommand]) -> Any:
    class View(APIView):
        @documented(command, None, 204)
        def post(self, request: Request) -> Response:
            parsed(command, request).run(actor_of(request))
            return Response(status=204)

    return View.as_view()


def parsed(command: Any, request: Request) -> Any:
    actor_of(request).require(command.role)
    return command.parse(request.data or {})


def _detail(incident_id: int, request: Request, status: int = 200) -> Response:
    return Response(
        IncidentDetailSerializer(Situation(incident_id, actor_of(request))).data, status
    )
