"""Where pages and cards link to, for a runbook."""

from django.urls import reverse

from incidents.investigation.models import Diagnosis
from incidents.models import Incident
from runbooks.matching import matched_version
from runbooks.models import RunbookVersion

MOST_DRAFTS = 3


def version_url(version: RunbookVersion, route: str = "runbook_version") -> str:
    return url_of(version.runbook.name, version.number, route)


def url_of(runbook: str, version: int, route: str = "runbook_version") -> str:
    return reverse(f"console:{route}", args=[runbook, version])


def runbook_url(diagnosis: Diagnosis) -> str:
    """Of the version that made the diagnosis; empty if no runbook did."""
    return version_url(version) if (version := matched_version(diagnosis)) else ""


def drafts_of(incident: Incident) -> list[RunbookVersion]:
    """The versions that were learned from it, latest first."""
    drafts = incident.runbook_drafts.exclude(status=RunbookVersion.Status.REPLACED)
    return list(drafts.select_related("runbook").order_by("-pk")[:MOST_DRAFTS])
