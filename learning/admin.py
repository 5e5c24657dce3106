from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from aiops.audit.admin_base import ReadOnlyAdmin, SettingsAdmin, admin_actor
from learning.corpus import retire_entry
from learning.models import CorpusEntry, DigestSettings, EvaluationSettings

admin.site.register([DigestSettings, EvaluationSettings], SettingsAdmin)


@admin.register(CorpusEntry)
class CorpusEntryAdmin(ReadOnlyAdmin):
    list_display = ["incident", "version", "proven", "wrong_matches", "retired"]
    list_filter = ["proven", "retired"]
    list_select_related = ["incident"]
    actions = ["retire"]

    @admin.action(description=_("Retire: never offer it as a match again"))
    def retire(self, request: HttpRequest, entries: QuerySet[CorpusEntry]) -> None:
        for entry in entries:
            retire_entry(entry, actor=admin_actor(request))
