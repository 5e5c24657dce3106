from typing import Any

from django.urls import URLPattern, re_path
from drf_spectacular.views import SpectacularAPIView

from aiops.api import (
    audit,
    bulk,
    changes,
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
from aiops.api.base import (
    runs,
    view_of,
)
from aiops.api.coverage import ROUTES as COVERAGE_ROUTES
from aiops.api.learning import ROUTES as LEARNING_ROUTES
from aiops.api.oncall import ROUTES as ONCALL_ROUTES
from aiops.api.runbooks.urls import ROUTES as RUNBOOK_ROUTES
from aiops.api.serializers import IncidentDetailSerializer
from aiops.api.silences import ROUTES as SILENCE_ROUTES
from aiops.commands import APPROVAL_COMMANDS, INCIDENT_COMMANDS, SITE_COMMANDS
from aiops.queries.situation import situation_of_request


def route(path: str, view: Any, name: str) -> URLPattern:
    """With or without a trailing slash: a redirect would drop a client's body or token."""
    view = view.as_view() if hasattr(view, "as_view") else view
    return re_path(f"^{path.replace('ID', '(?P<id>[0-9]{1,18})')}/?$", view, name=f"api-{name}")


# The path below /api/v1, the view and the name of each.
ROUTES: list[tuple[str, Any, str]] = [
    *COVERAGE_ROUTES,
    *RUNBOOK_ROUTES,
    *ONCALL_ROUTES,
    *SILENCE_ROUTES,
    *LEARNING_ROUTES,
]
for name, on_incident in INCIDENT_COMMANDS.items():
    ROUTES.append((f"incidents/ID/{on_incident.slug()}", views.incident_command(on_incident), name))
for name, on_approval in APPROVAL_COMMANDS.items():
    post = runs(on_approval, IncidentDetailSerializer, subject=situation_of_request)
    ROUTES.append((f"approvals/ID/{on_approval.slug()}", view_of(post=post), name))
for name, on_site in SITE_COMMANDS.items():
    ROUTES.append((f"remediation/{on_site.slug()}", view_of(post=runs(on_site, None, 204)), name))

urlpatterns = [
    *ingest.urlpatterns,
    route("metrics", metrics.Metrics, "metrics"),
    route("healthz", health.healthz, "healthz"),
    route("readyz", health.readyz, "readyz"),
    route("api/schema", SpectacularAPIView.as_view(generator_class=schema.MadeOnce), "schema"),
    route("api/docs", schema.docs, "docs"),
    route("api/mcp", mcp.Mcp, "mcp"),
    route("api/v1/needs-me", overview.NeedsMe, "needs_me"),
    route("api/v1/insights", overview.Insights, "insights"),
    route("api/v1/known-issues", overview.KnownIssues, "known_issues"),
    route("api/v1/hand-over", overview.Handover, "handover"),
    route("api/v1/follow-ups", overview.FollowUps, "follow_ups"),
    route("api/v1/pagerduty/(?P<channel>[-a-zA-Z0-9_]+)", pagerduty.webhook, "pagerduty"),
    route("api/v1/tools", overview.Tools, "tools"),
    route("api/v1/incidents/ID/knowledge", knowledge.DocumentsOfIncident, "incident_documents"),
    route("api/v1/knowledge", knowledge.Documents, "documents"),
    route("api/v1/knowledge/ID", knowledge.Document, "document"),
    route("api/v1/audit", audit.Entries, "audit"),
    route("api/v1/audit/export/(?P<suffix>csv|jsonl)", audit.Export, "audit_export"),
    route("api/v1/audit/verify", audit.Verify, "audit_verify"),
    route("api/v1/alerts", views.Alerts, "alerts"),
    route("api/v1/services", services.Services, "services"),
    route("api/v1/services/diagnose", services.Diagnose, "look_now"),
    route("api/v1/connections", services.Connections, "connections"),
    route("api/v1/changes", changes.Changes, "changes"),
    route("api/v1/incidents", views.Incidents, "incidents"),
    route("api/v1/incidents/bulk", bulk.Bulk, "bulk"),
    route("api/v1/incidents/ID", views.IncidentDetail, "incident"),
    route("api/v1/incidents/ID/timeline", views.Timeline, "timeline"),
    route("api/v1/incidents/ID/evidence", views.EvidenceList, "evidence"),
    route(
        "api/v1/incidents/ID/evidence/(?P<evidence_id>[0-9]{1,18})",
        views.EvidenceDetail,
        "evidence_item",
    ),
    route("api/v1/incidents/ID/pages", views.Pages, "pages"),
    route("api/v1/incidents/ID/exchanges", views.Exchanges, "exchanges"),
    *(route(f"api/v1/{path}", view, name) for path, view, name in ROUTES),
]
