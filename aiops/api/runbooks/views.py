from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from aiops.accounts.scopes import TokenScope, require_scope
from aiops.api.authentication import actor_of
from aiops.api.base import (
    Listing,
    documented,
    parsed,
    runs,
    shows,
)
from aiops.api.errors import ErrorSerializer
from aiops.api.runbooks import serializers
from aiops.api.runbooks.serializers import RunbookSerializer, RunbookVersionDetailSerializer
from aiops.commands.runbook_import import is_prose
from aiops.commands.runbooks import (
    DraftRunbook,
    ImportRunbooks,
    TryChecks,
)
from aiops.core.downloads import download
from aiops.queries import runbooks
from aiops.queries.filters import VersionFilter
from runbooks.models import Runbook, RunbookVersion

YAML = {(200, "application/yaml"): OpenApiTypes.OBJECT, "4XX": ErrorSerializer}


class Runbooks(ListAPIView[Any]):
    """Runbooks with their records, newest first."""

    queryset = Runbook.objects.none()
    serializer_class = RunbookSerializer

    def get_queryset(self) -> QuerySet[Runbook]:
        return runbooks.visible_runbooks(actor_of(self.request))

    def paginate_queryset(self, queryset: Any) -> list[Any]:
        return runbooks.entries(super().paginate_queryset(queryset) or [], actor_of(self.request))


class RunbookDetail(APIView):
    """One runbook with its record."""

    get = shows(runbooks.entry_named, RunbookSerializer)


class RunbookExport(APIView):
    """The active version, or else the latest, as YAML."""

    @extend_schema(responses=YAML)
    def get(self, request: Request, runbook: str) -> HttpResponse:
        return _yaml(runbooks.entry_named(runbook, actor_of(request)).current)


class Versions(Listing):
    """Versions of runbooks, newest first. Those with the status `draft` are the review queue."""

    serializer_class, query = serializers.RunbookVersionSerializer, runbooks.visible_versions
    filterset_class = VersionFilter
    post = runs(DraftRunbook, RunbookVersionDetailSerializer, 201)


class Import(APIView):
    @documented(ImportRunbooks, serializers.ImportedSerializer)
    def post(self, request: Any) -> Response:
        given = parsed(ImportRunbooks, request)
        if is_prose(given.file):
            require_scope(request.auth.scopes, TokenScope.KNOWLEDGE_WRITE)
        return Response(serializers.ImportedSerializer(given.run(actor_of(request))).data)


class VersionDetail(APIView):
    """One version of a runbook."""

    get = shows(runbooks.version_of, RunbookVersionDetailSerializer)


class VersionExport(APIView):
    """The version as YAML."""

    @extend_schema(responses=YAML)
    def get(self, request: Request, id: str) -> HttpResponse:
        return _yaml(runbooks.version_of(int(id), actor_of(request)))


class VersionBacktest(APIView):
    """What the version would have made of past incidents, from their recorded evidence."""

    get = shows(runbooks.backtest_of, serializers.BacktestSerializer)


class VersionTrial(APIView):
    @documented(TryChecks, serializers.TrialSerializer)
    def post(self, request: Request, id: str) -> Response:
        definition = runbooks.version_of(int(id), actor_of(request)).definition
        trial = parsed(TryChecks, request).run(definition, actor_of(request))
        return Response(serializers.TrialSerializer(trial).data)


def _yaml(version: RunbookVersion) -> HttpResponse:
    return download(version.as_yaml(), "application/yaml", f"{version.runbook.name}.yaml")
