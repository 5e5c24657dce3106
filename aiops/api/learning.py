"""Reports, feedback, runs of the golden set and weekly digests."""

from typing import Any

from django.http import HttpResponse
from django.utils.translation import gettext as _
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from aiops.api.authentication import actor_of
from aiops.api.base import (
    Listing,
    answers,
    shows,
)
from aiops.api.errors import ErrorSerializer
from aiops.api.negotiation import AnyAccept
from aiops.api.serializers import AuditEntrySerializer, of_model
from aiops.core.downloads import download
from aiops.core.errors import NotFoundError
from aiops.queries import learning as queries
from aiops.queries.situation import Situation
from learning.digest.figures import WeekFigures
from learning.golden.runs import request_run
from learning.golden.scoring import Score
from learning.models import CaseResult, Digest, Evaluation, Report, ReportDraft
from learning.reports import versions
from learning.reports.content import Content
from learning.reports.document import parts_of
from learning.reports.export import html_of, markdown_of

_VERSION = OpenApiParameter("version", int, description="By default, the latest.")
_AGAINST = OpenApiParameter("against", int, description="By default, the version before.")


@extend_schema_field(Content)  # type: ignore[arg-type]
class _Content(serializers.ReadOnlyField):
    pass


_LISTED = "incident version created_at"
ReportVersionSerializer = of_model(Report, _LISTED, "ReportVersion")
CaseResultSerializer = of_model(CaseResult, " ".join(["incident", *CaseResult.SHOWN]))


class ReportSectionSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    heading = serializers.CharField()
    text = serializers.CharField(help_text="Its prose as Markdown: a person's, or generated.")
    byline = serializers.CharField(help_text="Who wrote it. Empty if it is generated.")


class IncidentReportSerializer(serializers.ModelSerializer[Report]):
    content = _Content()
    sections = serializers.SerializerMethodField()

    class Meta:
        model = Report
        fields = [*_LISTED.split(), "content", "sections"]

    @extend_schema_field(ReportSectionSerializer(many=True))
    def get_sections(self, report: Report) -> Any:
        return ReportSectionSerializer(parts_of(report), many=True).data


ReportDraftSerializer = of_model(
    ReportDraft,
    "incident created_at error",
    sections=serializers.DictField(child=serializers.CharField()),
)


class ReportDiffSerializer(serializers.Serializer[Any]):
    version = serializers.IntegerField()
    against = serializers.IntegerField()
    diff = serializers.CharField(help_text="A unified diff of the two as Markdown.")


class EvaluationSerializer(serializers.ModelSerializer[Evaluation]):
    score = serializers.SerializerMethodField(
        allow_null=True, help_text="Null until the run has finished."
    )

    class Meta:
        model = Evaluation
        fields = ["id", "kind", "model", "started_at", "finished_at", "baseline", "score"]

    @extend_schema_field(Score)  # type: ignore[arg-type]
    def get_score(self, run: Evaluation) -> Any:
        score = queries.score_for(run, actor_of(self.context["request"]))
        return score and score.model_dump(mode="json")


class DigestSerializer(serializers.ModelSerializer[Digest]):
    class Meta:
        model = Digest
        fields = ["id", "week", "starts_at", "ends_at"]


class DigestDetailSerializer(DigestSerializer):
    figures = serializers.SerializerMethodField()

    class Meta(DigestSerializer.Meta):
        fields = [*DigestSerializer.Meta.fields, "figures"]

    @extend_schema_field(WeekFigures)  # type: ignore[arg-type]
    def get_figures(self, digest: Digest) -> Any:
        return queries.figures_for(digest, actor_of(self.context["request"])).model_dump(
            mode="json"
        )


class Reports(Listing):
    """The versions of the incident's report, newest first."""

    serializer_class, query = ReportVersionSerializer, queries.reports_of


class ReportDetail(APIView):
    """The incident's report. There is none until one has been written."""

    @extend_schema(parameters=[_VERSION], responses=answers(IncidentReportSerializer))
    def get(self, request: Request, id: str) -> Response:
        return Response(IncidentReportSerializer(_report(request, id)).data)


class ReportMarkdown(APIView):
    """The incident's report as Markdown."""

    content_negotiation_class = AnyAccept

    @extend_schema(
        parameters=[_VERSION], responses={(200, "text/markdown"): str, "4XX": ErrorSerializer}
    )
    def get(self, request: Request, id: str) -> HttpResponse:
        report = _report(request, id)
        return download(markdown_of(report), "text/markdown", f"{report.file_stem}.md")


class ReportHtml(APIView):
    """The incident's report as one HTML file, with its charts."""

    content_negotiation_class = AnyAccept

    @extend_schema(
        parameters=[_VERSION], responses={(200, "text/html"): str, "4XX": ErrorSerializer}
    )
    def get(self, request: Request, id: str) -> HttpResponse:
        report = _report(request, id)
        return download(html_of(report), "text/html", f"{report.file_stem}.html")


class DraftOfReport(APIView):
    """The prose that a model has drafted, by section. It is no part of the report."""

    @extend_schema(responses=answers(ReportDraftSerializer))
    def get(self, request: Request, id: str) -> Response:
        if (draft := queries.draft_of(Situation(int(id), actor_of(request)))) is None:
            raise NotFoundError(_("There is no draft."))
        return Response(ReportDraftSerializer(draft).data)


class ReportDiff(APIView):
    """What changed between two versions of the report."""

    @extend_schema(parameters=[_VERSION, _AGAINST], responses=answers(ReportDiffSerializer))
    def get(self, request: Request, id: str) -> Response:
        asked = (request.query_params.get(name, "") for name in ("version", "against"))
        old, new = queries.compared_reports(Situation(int(id), actor_of(request)), *asked)
        diff = {"version": new.version, "against": old.version, "diff": versions.diff_of(old, new)}
        return Response(diff)


class Feedback(Listing):
    """Verdicts on the cause, corrections, why a fix was denied, and conclusions. Newest first."""

    serializer_class, query = AuditEntrySerializer, queries.feedback_of


class Evaluations(ListAPIView[Evaluation]):
    """Runs of the golden set, newest first."""

    queryset = Evaluation.objects.all()
    serializer_class = EvaluationSerializer

    @extend_schema(
        request=None,
        responses=answers(EvaluationSerializer, 202),
        description="Starts a run. Needs the admin role.",
    )
    def post(self, request: Request) -> Response:
        return Response(self.get_serializer(request_run(actor=actor_of(request))).data, 202)


class EvaluationDetail(APIView):
    """One run of the golden set, with its score."""

    get = shows(queries.evaluation_of, EvaluationSerializer)


class EvaluationCases(Listing):
    """What the ladder made of each case."""

    serializer_class, query = CaseResultSerializer, queries.cases_of


class Digests(ListAPIView[Digest]):
    """Weekly digests, newest first."""

    queryset = Digest.objects.defer("figures")
    serializer_class = DigestSerializer


class DigestDetail(APIView):
    """One week's digest, with its figures."""

    get = shows(queries.digest_of, DigestDetailSerializer)


def _report(request: Request, id: str) -> Report:
    now = Situation(int(id), actor_of(request))
    return queries.report_of(now, request.query_params.get("version", ""))


# Each is (path, view, name).
ROUTES = [
    ("incidents/ID/reports", Reports, "incident_reports"),
    ("incidents/ID/report", ReportDetail, "incident_report"),
    ("incidents/ID/report/markdown", ReportMarkdown, "report_markdown"),
    ("incidents/ID/report/html", ReportHtml, "report_html"),
    ("incidents/ID/report/draft", DraftOfReport, "report_draft"),
    ("incidents/ID/report/diff", ReportDiff, "report_diff"),
    ("incidents/ID/feedback", Feedback, "feedback"),
    ("evaluations", Evaluations, "evaluations"),
    ("evaluations/ID", EvaluationDetail, "evaluation"),
    ("evaluations/ID/cases", EvaluationCases, "evaluation_cases"),
    ("digests", Digests, "digests"),
    ("digests/ID", DigestDetail, "digest"),
]
