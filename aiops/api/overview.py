"""What the console's home and insights pages show, and what a command's arguments can be."""

import inspect
from dataclasses import asdict
from typing import Any

from drf_spectacular.utils import extend_schema
from pydantic import ConfigDict, RootModel
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import Serializer
from rest_framework.views import APIView

from aiops.api.authentication import actor_of
from aiops.api.base import (
    Listing,
    answers,
)
from aiops.api.serializers import (
    ApprovalSerializer,
    FollowUpSerializer,
    IncidentSerializer,
    KnownIssueSerializer,
    QuestionSerializer,
    SilenceSerializer,
    of_fields,
    texts,
)
from aiops.queries import figures
from aiops.queries.attention import attention, health, known_issues
from aiops.workflows.paging.handover import handover_for
from incidents.alerts.confinement import status_reason_for
from incidents.evidence.probes import PROBES
from incidents.followups.models import FollowUp
from incidents.notify.status import unreached
from remediation.actions import catalogue
from remediation.policy.controls import current_pause

_Text, _Number = serializers.CharField, serializers.IntegerField
_Failing = of_fields("Failing", name=_Text(), last_error=_Text())


class NeedsMeSerializer(Serializer[Any]):
    approvals = of_fields(
        "WaitingApproval",
        approval=ApprovalSerializer(source="*"),
        summary=_Text(source="plan.summary"),
        incident=IncidentSerializer(source="plan.incident"),
    )(many=True)
    escalated = IncidentSerializer(many=True)
    escalated_count = _Number()
    questions = of_fields(
        "WaitingQuestion", question=QuestionSerializer(source="*"), incident=IncidentSerializer()
    )(many=True)
    tasks = of_fields(
        "WaitingTask",
        id=_Number(),
        task=_Text(source="args.task"),
        due_at=serializers.DateTimeField(),
        incident=IncidentSerializer(source="plan.incident"),
    )(many=True)
    unreached = of_fields(
        "Unreached", incident=_Number(source="incident_id"), reason=_Text(source="unreached")
    )(many=True)
    pause = of_fields("Paused", at=serializers.DateTimeField(), by=_Text(), reason=_Text())(
        allow_null=True
    )
    health = of_fields(
        "Health",
        well=serializers.BooleanField(),
        no_route=_Text(),
        channels=_Failing(many=True),
        connections=_Failing(many=True),
        set_aside=of_fields("SetAside", source=_Text(), deliveries=_Number())(many=True),
        jobs=of_fields("FailingJobs", kind=_Text(), jobs=_Number())(many=True),
        breakers=texts(),
    )()


class NeedsMe(APIView):
    """What waits for a person (at most 20 of each kind), and what is wrong with AIOps itself."""

    @extend_schema(operation_id="needs_me", responses=answers(NeedsMeSerializer))
    def get(self, request: Request) -> Response:
        actor = actor_of(request)
        more = {"unreached": unreached(actor)[:20], "pause": current_pause()}
        found = vars(attention(actor)) | more | {"health": health(actor)}
        return Response(NeedsMeSerializer(found).data)


class InsightFigures(RootModel[figures.Figures]):
    model_config = ConfigDict(ser_json_timedelta="float")


class PeriodSerializer(Serializer[Any]):
    days = serializers.ChoiceField(figures.PERIODS, default=30)


class Insights(APIView):
    """The figures of the last days, in UTC. Times are in seconds."""

    @extend_schema(
        operation_id="insights", parameters=[PeriodSerializer], responses=answers(InsightFigures)
    )
    def get(self, request: Request) -> Response:
        period = PeriodSerializer(data=request.query_params)
        period.is_valid(raise_exception=True)
        found = figures.figures(actor_of(request), period.validated_data["days"])
        return Response(InsightFigures.model_validate(asdict(found)).model_dump(mode="json"))


class HandoverSerializer(Serializer[Any]):
    open = IncidentSerializer(many=True)
    open_count = _Number()
    snoozed = IncidentSerializer(many=True)
    silences = SilenceSerializer(many=True)
    follow_ups = FollowUpSerializer(many=True)
    known_issues = KnownIssueSerializer(many=True)


class Handover(APIView):
    """What is open, snoozed and silenced, and what is due within a week: up to 100 of each."""

    @extend_schema(responses=answers(HandoverSerializer))
    def get(self, request: Request) -> Response:
        found = handover_for(actor := actor_of(request))
        for incident in (*found.open, *found.snoozed):
            incident.status_reason = status_reason_for(actor, incident)
        return Response(HandoverSerializer(found).data)


class FollowUps(Listing):
    """The follow-ups that are not done, newest first."""

    serializer_class, query = FollowUpSerializer, FollowUp.objects.open_for


class KnownIssues(Listing):
    """The known issues that have not ended, newest first."""

    serializer_class, query = KnownIssueSerializer, known_issues


_Tool = of_fields(
    "Tool", name=_Text(), description=_Text(), args=serializers.DictField(help_text="JSON Schema")
)
ToolsSerializer = of_fields("Tools", probes=_Tool(many=True), actions=_Tool(many=True))


class Tools(APIView):
    """The probes that `run-probe` takes, and the actions that the steps of `diagnose` take."""

    @extend_schema(operation_id="tools", responses=answers(ToolsSerializer))
    def get(self, request: Request) -> Response:
        return Response({"probes": _described(PROBES), "actions": _described(catalogue())})


def _described(tools: dict[str, Any]) -> list[dict[str, Any]]:
    return [
        {"name": name, "description": inspect.getdoc(tool), "args": tool.model_json_schema()}
        for name, tool in tools.items()
    ]
