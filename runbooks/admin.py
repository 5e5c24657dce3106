"""Nothing here is edited: a runbook changes only through a review."""

from collections.abc import Callable
from typing import Any

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db.models import Case, Exists, Model, OuterRef, Prefetch, Q, QuerySet, When
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import reverse
from django.utils.html import format_html_join
from django.utils.text import Truncator
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from aiops.audit.admin_base import AuditedAdmin, ReadOnlyAdmin, admin_actor, reporting
from aiops.core.errors import RefusedError
from aiops.core.language import actor_name
from runbooks import flags, records, review, versions
from runbooks.models import AllowedRunbook, Runbook, RunbookVersion

_LABELS = {
    "approve": _("Approve"),
    "request_changes": _("Request changes"),
    "reject": _("Reject"),
    "retire": _("Retire"),
    "restore": _("Restore"),
}


@admin.register(Runbook)
class RunbookAdmin(ReadOnlyAdmin):
    list_display = ["name", "active", "hits", "verified", "failures", "autonomy"]
    search_fields = ["name"]
    fields = ["name", "autonomy", "hits", "verified", "failures", "all_versions"]
    actions = ["retire", "clear_flag", "allow_unattended"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Runbook]:
        active = Prefetch("versions", versions.active_versions(), to_attr="active_versions")
        return Runbook.objects.written().prefetch_related(active)

    def history_parts(self) -> list[tuple[type[Model], str]]:
        return [(RunbookVersion, "runbook")]

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        listed = super().get_changelist_instance(request)
        _attach_records(listed.result_list)
        return listed

    def get_object(self, request: HttpRequest, object_id: str, from_field: Any = None) -> Any:
        if runbook := super().get_object(request, object_id, from_field):
            _attach_records([runbook])
        return runbook

    @admin.display(description=_("Active version"))
    def active(self, runbook: Any) -> int | None:
        return next((version.number for version in runbook.active_versions), None)

    @admin.display(description=_("Hits"))
    def hits(self, runbook: Any) -> int:
        return runbook.record.hits

    @admin.display(description=_("Verified fixes"))
    def verified(self, runbook: Any) -> int:
        return runbook.record.verified

    @admin.display(description=_("Failures"))
    def failures(self, runbook: Any) -> int:
        return runbook.record.failures

    @admin.display(description=_("Autonomy"))
    def autonomy(self, runbook: Any) -> Any:
        if reason := runbook.record.flag_reason:
            return _("Flagged: %s") % reason
        if runbook.record.allow_listed:
            return _("May run unattended")
        return _("Could run unattended") if runbook.record.suggests_auto else _("Needs a person")

    @admin.display(description=_("Versions"))
    def all_versions(self, runbook: Runbook) -> str:
        return format_html_join(
            "",
            '<p><a class="text-link" href="{}">{}</a> · {} · {}</p>',
            (
                (
                    _page_of(version),
                    version,
                    version.get_status_display(),
                    actor_name(version.author),
                )
                for version in runbook.versions.order_by("-number")
            ),
        )

    @admin.action(description=_("Retire"))
    def retire(self, request: HttpRequest, runbooks: QuerySet[Runbook]) -> None:
        self._for_each(versions.retire, request, runbooks)

    @admin.action(description=_("Clear the flag"))
    def clear_flag(self, request: HttpRequest, runbooks: QuerySet[Runbook]) -> None:
        self._for_each(flags.clear_flag, request, runbooks)

    @admin.action(description=_("Allow it to run unattended"))
    def allow_unattended(self, request: HttpRequest, runbooks: QuerySet[Runbook]) -> None:
        self._for_each(records.allow_unattended, request, runbooks)

    def _for_each(
        self, change: Callable[..., object], request: HttpRequest, runbooks: QuerySet[Runbook]
    ) -> None:
        for runbook in runbooks:
            with reporting(request, _("Done: %s") % runbook):
                change(runbook.name, actor=admin_actor(request))


@admin.register(RunbookVersion)
class RunbookVersionAdmin(ReadOnlyAdmin):
    """The review queue: drafts stand first, oldest at the top."""

    list_display = ["version", "title", "status", "origin", "by", "created_at", "reviewer"]
    list_filter = ["status", "origin"]
    list_select_related = ["runbook"]
    search_fields = ["runbook__name", "author"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[RunbookVersion]:
        waits = Q(status=RunbookVersion.Status.DRAFT)
        queue = Case(When(waits, then="pk")).asc(nulls_last=True)
        return RunbookVersion.objects.order_by(queue, "-pk")

    @admin.display(description=_("Version"))
    def version(self, version: RunbookVersion) -> str:
        return str(version)

    @admin.display(description=_("Author"), ordering="author")
    def by(self, version: RunbookVersion) -> str:
        return actor_name(version.author)

    @admin.display(description=_("Reviewed by"), ordering="reviewed_by")
    def reviewer(self, version: RunbookVersion) -> str:
        return actor_name(version.reviewed_by)

    @admin.display(description=_("Title"))
    def title(self, version: RunbookVersion) -> str:
        return Truncator(gettext(version.body["title"])).chars(60)

    def change_view(
        self, request: HttpRequest, object_id: str, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        version, actor = self.get_object(request, object_id), admin_actor(request)
        if version is None:
            raise Http404
        note = request.POST.get("note", "").replace("\0", "")
        if action := review.ACTIONS.get(request.POST.get("action", "")):
            try:
                moved = action(version.pk, actor=actor, note=note)
            except RefusedError as error:
                messages.error(request, str(error))
            else:
                messages.success(request, f"{moved}: {moved.get_status_display()}")
                return redirect("admin:runbooks_runbookversion_changelist")
        elif request.method == "POST":
            raise PermissionDenied
        is_open = version.status in RunbookVersion.OPEN
        active = versions.active_version(version.runbook.name)
        context = {
            "title": str(version),
            "opts": self.opts,
            "original": version,
            "version": version,
            "base": None if active == version else active,
            "note": note,
            "actor": actor,
            "offers": [(name, _LABELS[name]) for name in review.actions_for(version, actor)],
            "objection": is_open and review.objection(version, "approve", actor),
        }
        return TemplateResponse(
            request, "admin/runbooks/review.html", self.admin_site.each_context(request) | context
        )


@admin.register(AllowedRunbook)
class AllowedRunbookAdmin(AuditedAdmin):
    list_display = ["runbook", "is_active", "targets", "include_discovered"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[AllowedRunbook]:
        active = versions.active_versions().filter(runbook=OuterRef("runbook"))
        entries = super().get_queryset(request).select_related("runbook")
        return entries.annotate(active=Exists(active))

    @admin.display(description=_("Has an active version"), boolean=True)
    def is_active(self, entry: Any) -> bool:
        return entry.active

    def formfield_for_foreignkey(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        """Not the names that an earlier entry left behind."""
        offered = Q(pk__in=Runbook.objects.written()) | Q(allowed__isnull=False)
        kwargs["queryset"] = Runbook.objects.filter(offered)
        return super().formfield_for_foreignkey(db_field, request, **kwargs)


def _attach_records(runbooks: Any) -> None:
    found = records.records([runbook.name for runbook in runbooks])
    for runbook in runbooks:
        runbook.record = found[runbook.name]


def _page_of(version: RunbookVersion) -> str:
    return reverse("admin:runbooks_runbookversion_change", args=[version.pk])
