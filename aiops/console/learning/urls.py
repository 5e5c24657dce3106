from django.urls import path

from aiops.console.learning import digests, evaluations, reports

urlpatterns = [
    path("incidents/<int:id>/report/", reports.report, name="incident_report"),
    path("incidents/<int:id>/report/markdown/", reports.markdown, name="report_markdown"),
    path("incidents/<int:id>/report/html/", reports.html, name="report_html"),
    path("incidents/<int:id>/report/diff/", reports.diff, name="report_diff"),
    path("evaluations/", evaluations.evaluations, name="evaluations"),
    path("evaluations/<int:id>/", evaluations.evaluation, name="evaluation"),
    path("digests/", digests.digest, name="digests"),
    path("digests/<int:id>/", digests.digest, name="digest"),
]
