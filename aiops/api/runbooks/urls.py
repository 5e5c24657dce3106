from typing import Any

from aiops.api.runbooks import views
from aiops.commands.runbooks import REVIEW_COMMANDS, RUNBOOK_COMMANDS

_RUNBOOK = "api/v1/runbooks/(?P<runbook>[a-z0-9_-]+)"
_VERSION = "api/v1/runbook-versions/ID"

# The path, the view and the name of each route.
ROUTES: list[tuple[str, Any, str]] = [
    ("api/v1/runbooks", views.Runbooks.as_view(), "runbooks"),
    (_RUNBOOK, views.RunbookDetail.as_view(), "runbook"),
    (f"{_RUNBOOK}/export", views.RunbookExport.as_view(), "runbook_export"),
    *((f"{_RUNBOOK}/{it.slug()}", views.runbook_command(it), it.name) for it in RUNBOOK_COMMANDS),
    ("api/v1/runbook-versions", views.Versions.as_view(), "runbook_versions"),
    ("api/v1/runbook-versions/import", views.Import.as_view(), "import_runbooks"),
    (_VERSION, views.VersionDetail.as_view(), "runbook_version"),
    (f"{_VERSION}/export", views.VersionExport.as_view(), "runbook_version_export"),
    (f"{_VERSION}/backtest", views.VersionBacktest.as_view(), "runbook_backtest"),
    (f"{_VERSION}/try-checks", views.VersionTrial.as_view(), "try_runbook_checks"),
    *(
        (f"{_VERSION}/{it.slug()}", views.review_command(it), it.name)
        for it in REVIEW_COMMANDS.values()
    ),
]
