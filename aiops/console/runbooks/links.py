"""From a version to its page, and back."""

from django.shortcuts import get_object_or_404
from django.urls import reverse

from aiops.api.runbooks.reading import visible_versions
from aiops.core.roles import Actor
from runbooks.models import RunbookVersion


def version_url(version: RunbookVersion, route: str = "runbook_version") -> str:
    return reverse(f"console:{route}", args=[version.runbook.name, version.number])


def version_named(runbook: str, number: int, actor: Actor) -> RunbookVersion:
    return get_object_or_404(visible_versions(actor), runbook__name=runbook, number=number)
