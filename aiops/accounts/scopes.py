"""A scope narrows a token to one part of the API. It never adds to the token's role."""

from collections.abc import Collection

from django.db import models
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from aiops.core.errors import ForbiddenError


class TokenScope(models.TextChoices):
    INCIDENTS_READ = "incidents:read", gettext_lazy("Read incidents, alerts and evidence")
    INCIDENTS_WRITE = "incidents:write", gettext_lazy("Report incidents and work on them")
    REMEDIATION_WRITE = "remediation:write", gettext_lazy("Approve, deny, pause and resume fixes")
    CHANGES_WRITE = "changes:write", gettext_lazy("Report deploys and other changes")
    CONNECTIONS_WRITE = "connections:write", gettext_lazy("Connect servers and hosts")
    RUNBOOKS_READ = "runbooks:read", gettext_lazy("Read runbooks")
    RUNBOOKS_WRITE = "runbooks:write", gettext_lazy("Write and review runbooks")
    KNOWLEDGE_READ = "knowledge:read", gettext_lazy("Read the knowledge base")
    KNOWLEDGE_WRITE = "knowledge:write", gettext_lazy("Add and remove documents")
    ONCALL_READ = "oncall:read", gettext_lazy("Read schedules and routes")
    ONCALL_WRITE = "oncall:write", gettext_lazy("Change schedules, routes and own channels")
    CALENDAR = "calendar:read", gettext_lazy("Read shifts as a calendar")
    AUDIT_READ = "audit:read", gettext_lazy("Search and verify the audit log")
    METRICS_READ = "metrics:read", gettext_lazy("Scrape metrics")


def require_scope(held: Collection[str], needed: str) -> None:
    """A token without scopes is not narrowed. Writing a part includes reading it."""
    if held and needed not in held and needed.replace(":read", ":write") not in held:
        raise ForbiddenError(
            _("This needs the scope %(needed)s; the token has %(held)s.")
            % {"needed": needed, "held": ", ".join(held)}
        )
