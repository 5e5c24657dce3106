"""The audit log, for admins: the search, its export and the check of the chain."""

from typing import Any

from django.http import StreamingHttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.exceptions import ValidationError
from rest_framework.generics import GenericAPIView, ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param
from rest_framework.views import APIView

from aiops.api.authentication import actor_of
from aiops.api.base import (
    answers,
    parsed,
)
from aiops.api.negotiation import AnyAccept
from aiops.api.pagination import NewestFirst
from aiops.api.serializers import AuditEntrySerializer
from aiops.audit import export
from aiops.audit.models import AuditEntry
from aiops.audit.search import AuditSearch
from aiops.commands.audit import KnownHead
from aiops.core.roles import Role


class _ByEntry(NewestFirst):
    def get_schema_operation_parameters(self, view: Any) -> list[dict[str, Any]]:
        """The filter `before` is its cursor."""
        return [p for p in super().get_schema_operation_parameters(view) if p["name"] != "cursor"]


class Entries(ListAPIView[AuditEntry]):
    """Audit entries, newest first. Days are those of UTC. Needs the admin role."""

    queryset = AuditEntry.objects.none()
    serializer_class = AuditEntrySerializer
    filterset_class = AuditSearch
    pagination_class = _ByEntry

    def list(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        size = _ByEntry().get_page_size(request) or _ByEntry.page_size
        found, following = _search(request).newest(size + 1), None
        if len(found) > size:
            following = replace_query_param(request.build_absolute_uri(), "before", found[-2].pk)
        results = AuditEntrySerializer(found[:size], many=True).data
        return Response({"next": following, "previous": None, "results": results})


class Export(GenericAPIView[AuditEntry]):
    """All that the search finds, oldest first, as a file. Needs the admin role."""

    queryset = AuditEntry.objects.none()
    filterset_class = AuditSearch
    content_negotiation_class = AnyAccept

    @extend_schema(
        filters=True,
        responses={(200, media): OpenApiTypes.STR for media in export.FORMATS.values()},
    )
    def get(self, request: Request, suffix: str) -> StreamingHttpResponse:
        return export.download(_search(request), suffix, actor=actor_of(request))


class VerdictSerializer(serializers.Serializer[Any]):
    whole = serializers.BooleanField()
    problems = serializers.ListField(child=serializers.CharField())
    head = serializers.CharField(help_text="Send it with the next check, to detect a cut tail.")


class Verify(APIView):
    """Reads the whole log, as `aiops audit verify` does. Needs the admin role."""

    @extend_schema(
        operation_id="verify_audit", request=KnownHead, responses=answers(VerdictSerializer)
    )
    def post(self, request: Request) -> Response:
        return Response(parsed(KnownHead, request).run(actor_of(request)))


def _search(request: Request) -> AuditSearch:
    actor_of(request).require(Role.ADMIN)
    if not (search := AuditSearch(request.query_params)).is_valid():
        raise ValidationError(search.errors)
    return search
