from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.html import format_html_join

from aiops.core import yamlfile
from aiops.core.admin_base import ReadOnlyAdmin, admin_actor
from runbooks import records, versions
from runbooks.models import Runbook


@admin.register(Runbook)
class RunbookAdmin(ReadOnlyAdmin):
    list_display = ["name", "active", "flag_reason"]
    search_fields = ["name"]
    fields = ["name", "flag_reason", "all_versions"]
    actions = ["retire", "clear_flag"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Runbook]:
        return super().get_queryset(request).prefetch_related("versions")

    @admin.display(description="Active version")
    def active(self, runbook: Runbook) -> int | None:
        return next((v.number for v in runbook.versions.all() if v.status == "active"), None)

    @admin.display(description="Versions")
    def all_versions(self, runbook: Runbook) -> str:
        return format_html_join(
            "",
            '<p class="font-semibold">{}, {}, by {}</p><pre class="mb-4 overflow-x-auto">{}</pre>',
            (
                (
                    version,
                    version.status,
                    version.author,
                    yamlfile.dump(version.definition.compact()),
                )
                for version in runbook.versions.order_by("-number")
            ),
        )

    @admin.action(description="Retire")
    def retire(self, request: HttpRequest, runbooks: QuerySet[Runbook]) -> None:
        for runbook in runbooks:
            versions.retire(runbook.name, actor=admin_actor(request))

    @admin.action(description="Clear the flag")
    def clear_flag(self, request: HttpRequest, runbooks: QuerySet[Runbook]) -> None:
        for runbook in runbooks:
            records.clear_flag(runbook.name, actor=admin_actor(request))
