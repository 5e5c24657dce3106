from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from aiops.api import errors
from aiops.api.authentication import actor_of
from aiops.api.base import (
    answers,
    parsed,
)
from aiops.commands.bulk import BulkCommand, run_on_each


class OutcomeSerializer(serializers.Serializer[Any]):
    incident = serializers.IntegerField()
    error = errors.ProblemSerializer(allow_null=True)


class OutcomesSerializer(serializers.Serializer[Any]):
    results = OutcomeSerializer(many=True)


class Bulk(APIView):
    """Each incident succeeds or is refused by itself.

    A merge goes into the oldest, or into the one whose fix is waiting or under way.
    """

    @extend_schema(
        operation_id="bulk",
        summary="Acknowledge, merge or resolve several",
        request=BulkCommand,
        responses=answers(OutcomesSerializer),
    )
    def post(self, request: Request) -> Response:
        asked = parsed(BulkCommand, request)
        outcomes = run_on_each(asked.action, asked.incidents, actor_of(request))
        results = [
            {"incident": incident_id}
            | (errors.body(error.http_status, str(error)) if error else {"error": None})
            for incident_id, error in outcomes.items()
        ]
        return Response({"results": results})
