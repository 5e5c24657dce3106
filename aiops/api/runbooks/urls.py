from typing import Any

from aiops.api.base import (
    runs,
    view_of,
)
from aiops.api.runbooks import views
from aiops.api.runbooks.serializers import RunbookSerializer, RunbookVersionDetailSerializer
from aiops.commands.runbooks import REVIEW_COMMANDS, RUNBOOK_COMMANDS
from aiops.queries.runbooks import entry_named, version_of

_RUNBOOK = "runbooks/(?P<runbook>[a-z0-9_-]+)"
_VERSION = "runbook-versions/ID"

ROUTES: list[tuple[str, Any, str]] = [
    ("runbooks", views.Runbooks, "runbooks"),
    (_RUNBOOK, views.RunbookDetail, "runbook"),
    (f"{_RUNBOOK}/export", views.RunbookExport, "runbook_export"),
    ("runbook-versions", views.Versions, "runbook_versions"),
    ("runbook-versions/import", views.Import, "import_runbooks"),
    (_VERSION, views.VersionDetail, "runbook_version"),
    (f"{_VERSION}/export", views.VersionExport, "runbook_version_export"),
    (f"{_VERSION}/backtest", views.VersionBacktest, "runbook_backtest"),
    (f"{_VERSION}/try-checks", views.VersionTrial, "try_runbook_checks"),
]
for path, commands, shape, subject in (
    (_RUNBOOK, RUNBOOK_COMMANDS, RunbookSerializer, entry_named),
    (_VERSION, REVIEW_COMMANDS.values(), RunbookVersionDetailSerializer, version_of),
):
    for it in commands:
        ROUTES.append(
            (f"{path}/{it.slug()}", view_of(post=runs(it, shape, subject=subject)), it.name)
        )
