from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from aiops.api.authentication import actor_of
from aiops.api.base import (
    answers,
    parsed,
)
from aiops.api.serializers import ChangeSerializer
from aiops.commands.changes import ChangeReport


class Changes(APIView):
    @extend_schema(
        operation_id="report_change",
        summary="Report a deploy or another change",
        request=ChangeReport,
        responses=answers(ChangeSerializer) | {201: ChangeSerializer},
    )
    def post(self, request: Request) -> Response:
        change, new = parsed(ChangeReport, request).run(actor_of(request))
        return Response(ChangeSerializer(change).data, 201 if new else 200)
