"""Deploy pipelines report what they have changed."""

from drf_spectacular.utils import extend_schema
from pydantic import AwareDatetime, Field
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from aiops.api.authentication import actor_of
from aiops.api.serializers import ChangeSerializer
from aiops.api.views import answers, parsed
from aiops.commands.base import Command, Line, Text
from incidents.catalog.changes import record_change
from incidents.catalog.resource import RESOURCE_PARTS, Resource


class ChangeReport(Command):
    """Name at least one of `service`, `node` and `host`."""

    summary: Text
    service: Line = ""
    node: Line = ""
    host: Line = ""
    cluster: Line = ""
    namespace: Line = ""
    environment: Line = Field("", description="By default, it counts in every environment.")
    at: AwareDatetime | None = Field(None, description="By default, now.")
    kind: Line = "deploy"
    author: Line = ""
    url: Text = ""
    key: Line = Field("", description="Your id for it. A repeat is stored once, and answers 200.")


class Changes(APIView):
    @extend_schema(
        operation_id="report_change",
        summary="Report a deploy or another change",
        request=ChangeReport,
        responses=answers(ChangeSerializer) | {201: ChangeSerializer},
    )
    def post(self, request: Request) -> Response:
        fields = parsed(ChangeReport, request).model_dump()
        resource = Resource(*(fields.pop(part, "") for part in (*RESOURCE_PARTS, "environment")))
        change, new = record_change(resource=resource, actor=actor_of(request), **fields)
        return Response(ChangeSerializer(change).data, 201 if new else 200)
