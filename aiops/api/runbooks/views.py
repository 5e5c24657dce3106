from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from aiops.accounts.scopes import TokenScope, require_scope
from aiops.api.authentication import actor_of
from aiops.api.errors import ErrorSerializer
from aiops.api.runbooks import serializers
from aiops.api.runbooks.serializers import RunbookSerializer, RunbookVersionDetailSerializer
from aiops.api.views import answers, documented, parsed
from aiops.commands.runbook_import import is_prose
from aiops.commands.runbooks import (
    DraftRunbook,
    ImportRunbooks,
    ReviewCommand,
    RunbookCommand,
    TryChecks,
)
from aiops.core.downloads import download
from aiops.queries import runbooks
from aiops.queries.filters import VersionFilter
from aiops.workflows.learning import run_backtest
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

    @extend_schema(responses=answers(RunbookSerializer))
    def get(self, request: Request, runbook: str) -> Response:
        return _entry(runbook, request)


class RunbookExport(APIView):
    """The active version, or else the latest, as YAML."""

    @extend_schema(responses=YAML)
    def get(self, request: Request, runbook: str) -> HttpResponse:
        return _yaml(runbooks.entry_named(runbook, actor_of(request)).current)


class Versions(ListAPIView[RunbookVersion]):
    """Versions of runbooks, newest first. Those with the status `draft` are the review queue."""

    queryset = RunbookVersion.objects.none()
    serializer_class = serializers.RunbookVersionSerializer
    filterset_class = VersionFilter

    def get_queryset(self) -> QuerySet[RunbookVersion]:
        return runbooks.visible_versions(actor_of(self.request))

    @documented(DraftRunbook, RunbookVersionDetailSerializer, 201)
    def post(self, request: Request) -> Response:
        return _detail(parsed(DraftRunbook, request).run(actor_of(request)), request, 201)


class Import(APIView):
    @documented(ImportRunbooks, serializers.ImportedSerializer)
    def post(self, request: Any) -> Response:
        given = parsed(ImportRunbooks, request)
        if is_prose(given.file):
            require_scope(request.auth.scopes, TokenScope.KNOWLEDGE_WRITE)
        return Response(serializers.ImportedSerializer(given.run(actor_of(request))).data)


class VersionDetail(APIView):
    """One version of a runbook."""

    @extend_schema(responses=answers(RunbookVersionDetailSerializer))
    def get(self, request: Request, id: str) -> Response:
        return _detail(_version(id, request), request)


class VersionExport(APIView):
    """The version as YAML."""

    @extend_schema(responses=YAML)
    def get(self, request: Request, id: str) -> HttpResponse:
        return _yaml(_version(id, request))


class VersionBacktest(APIView):
    """What the version would have made of past incidents, from their recorded evidence."""

    @extend_schema(responses=answers(serializers.BacktestSerializer))
    def get(self, request: Request, id: str) -> Response:
        found = run_backtest(_version(id, request).definition, actor=actor_of(request))
        return Response(serializers.BacktestSerializer(found).data)


class VersionTrial(APIView):
    @documented(TryChecks, serializers.TrialSerializer)
    def post(self, request: Request, id: str) -> Response:
        definition = _version(id, request).definition
        trial = parsed(TryChecks, request).run(definition, actor_of(request))
        return Response(serializers.TrialSerializer(trial).data)


def review_command(command: type[ReviewCommand]) -> Any:
    class View(APIView):
        @documented(command, RunbookVersionDetailSerializer)
        def post(self, request: Request, id: str) -> Response:
            version = _version(id, request)
            return _detail(parsed(command, request).run(version.pk, actor_of(request)), request)

    return View.as_view()


def runbook_command(command: type[RunbookCommand]) -> Any:
    class View(APIView):
        @documented(command, RunbookSerializer)
        def post(self, request: Request, runbook: str) -> Response:
            get_object_or_404(runbooks.visible_runbooks(actor_of(request)), name=runbook)
            parsed(command, request).run(runbook, actor_of(request))
            return _entry(runbook, request)

    return View.as_view()


def _version(id: str, request: Request) -> RunbookVersion:
    return get_object_or_404(runbooks.visible_versions(actor_of(request)), pk=id)


def _detail(version: RunbookVersion, request: Request, status: int = 200) -> Response:
    context = {"actor": actor_of(request)}
    return Response(RunbookVersionDetailSerializer(version, context=context).data, status)


def _entry(name: str, request: Request) -> Response:
    return Response(RunbookSerializer(runbooks.entry_named(name, actor_of(request))).data)


def _yaml(version: RunbookVersion) -> HttpResponse:
    return download(version.as_yaml(), "application/yaml", f"{version.runbook.name}.yaml")
