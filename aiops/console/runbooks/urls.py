from django.urls import path

from aiops.commands.runbooks import REVIEW_COMMANDS, RUNBOOK_COMMANDS
from aiops.console.runbooks import editor, views

# No runbook is named "-".
_TOOLS = "runbooks/-"
_RUNBOOK = "runbooks/<slug:runbook>"
_VERSION = f"{_RUNBOOK}/v<int:number>"

urlpatterns = [
    path("reviews/", views.reviews, name="reviews"),
    path("runbooks/", views.runbooks, name="runbooks"),
    path(f"{_TOOLS}/new/", editor.edit, name="new_runbook"),
    path(f"{_TOOLS}/import/", views.upload, name="import_runbooks"),
    path(f"{_TOOLS}/export/", views.export, name="export_runbooks"),
    path(f"{_TOOLS}/preview/", editor.preview, name="editor_preview"),
    path(f"{_TOOLS}/try/", editor.trial, name="editor_trial"),
    path(f"{_TOOLS}/backtest/", editor.backtest, name="editor_backtest"),
    path(f"{_TOOLS}/save/", editor.save, name="editor_save"),
    path(f"{_RUNBOOK}/", views.runbook_page, name="runbook"),
    path(f"{_VERSION}/", views.version_page, name="runbook_version"),
    path(f"{_VERSION}/edit/", editor.edit, name="edit_runbook"),
    path(f"{_VERSION}/export/", views.export, name="runbook_version_export"),
    path(f"{_VERSION}/backtest/", views.backtest, name="runbook_backtest"),
]
for prefix, view, commands in (
    (_RUNBOOK, views.on_runbook, RUNBOOK_COMMANDS),
    (_VERSION, views.on_version, REVIEW_COMMANDS.values()),
):
    urlpatterns += [
        path(f"{prefix}/{it.slug()}/", view, {"command": it}, name=it.name) for it in commands
    ]
