from typing import Any

from django.urls import URLPattern, re_path
from drf_spectacular.views import SpectacularAPIView

from aiops.api import (
    audit,
    bulk,
    changes,
    connections,
    health,
    ingest,
    knowledge,
    mcp,
    metrics,
    overview,
    pagerduty,
    schema,
    services,
    views,
)
from aiops.api.learning import ROUTES as LEARNING_ROUTES
from aiops.api.oncall import ROUTES as ONCALL_ROUTES
from aiops.api.runbooks.urls import ROUTES as RUNBOOK_ROUTES
from aiops.api.silences import ROUTES as SILENCE_ROUTES
from aiops.commands import APPROVAL_COMMANDS, INCIDENT_COMMANDS, SITE_COMMANDS


def route(path: str, view: Any, name: str) -> URLPattern:
    """With or without a trailing slash: a redirect would drop a client's body or token."""
    return re_path(f"^{path.replace('ID', '(?P<id>[0-9]{1,18})')}/?$", view, name=f"api-{name}")


urlpatterns = [
    *ingest.urlpatterns,
    route("metrics", metrics.Metrics.as_view(), "metrics"),
    route("healthz", health.healthz, "healthz"),
    route("readyz", health.readyz, "readyz"),
    route("api/schema", SpectacularAPIView.as_view(generator_class=schema.MadeOnce), "schema"),
    route("api/docs", schema.docs, "docs"),
    route("api/mcp", mcp.Mcp.as_view(), "mcp"),
    route("api/v1/needs-me", overview.NeedsMe.as_view(), "needs_me"),
    route("api/v1/insights", overview.Insights.as_view(), "insights"),
    route("api/v1/known-issues", overview.KnownIssues.as_view(), "known_issues"),
    route("api/v1/hand-over", overview.Handover.as_view(), "handover"),
    route("api/v1/follow-ups", overview.FollowUps.as_view(), "follow_ups"),
    route("api/v1/pagerduty/(?P<channel>[-a-zA-Z0-9_]+)", pagerduty.webhook, "pagerduty"),
    route("api/v1/tools", overview.Tools.as_view(), "tools"),
    route("api/v1/knowledge", knowledge.Documents.as_view(), "documents"),
    route("api/v1/knowledge/ID", knowledge.Document.as_view(), "document"),
    route("api/v1/audit", audit.Entries.as_view(), "audit"),
    route("api/v1/audit/export/(?P<suffix>csv|jsonl)", audit.Export.as_view(), "audit_export"),
    route("api/v1/audit/verify", audit.Verify.as_view(), "audit_verify"),
    route("api/v1/alerts", views.Alerts.as_view(), "alerts"),
    route("api/v1/services", services.Services.as_view(), "services"),
    route("api/v1/services/diagnose", services.Diagnose.as_view(), "look_now"),
    route("api/v1/connections", connections.Connections.as_view(), "connections"),
    route("api/v1/changes", changes.Changes.as_view(), "changes"),
    route("api/v1/incidents", views.Incidents.as_view(), "incidents"),
    route("api/v1/incidents/bulk", bulk.Bulk.as_view(), "bulk"),
    route("api/v1/incidents/ID", views.IncidentDetail.as_view(), "incident"),
    route("api/v1/incidents/ID/timeline", views.Timeline.as_view(), "timeline"),
    route("api/v1/incidents/ID/evidence", views.EvidenceList.as_view(), "evidence"),
    route(
        "api/v1/incidents/ID/evidence/(?P<evidence_id>[0-9]{1,18})",
        views.EvidenceDetail.as_view(),
        "evidence_item",
    ),
    route("api/v1/incidents/ID/pages", views.Pages.as_view(), "pages"),
    route("api/v1/incidents/ID/exchanges", views.Exchanges.as_view(), "exchanges"),
    *(
        route(f"api/v1/incidents/ID/{command.slug()}", views.incident_command(command), name)
        for name, command in INCIDENT_COMMANDS.items()
    ),
    *(
        route(f"api/v1/approvals/ID/{command.slug()}", views.approval_command(command), name)
        for name, command in APPROVAL_COMMANDS.items()
    ),
    *(
        route(f"api/v1/remediation/{command.slug()}", views.site_command(command), name)
        for name, command in SITE_COMMANDS.items()
    ),
    *(route(*each) for each in RUNBOOK_ROUTES),
    *(route(f"api/v1/{path}", view.as_view(), name) for path, view, name in ONCALL_ROUTES),
    *(route(f"api/v1/{path}", view.as_view(), name) for path, view, name in SILENCE_ROUTES),
    *(route(f"api/v1/{path}", view.as_view(), name) for path, view, name in LEARNING_ROUTES),
]
