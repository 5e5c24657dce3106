from django.contrib import admin

from aiops.audit.admin_base import ReadOnlyAdmin, SettingsAdmin
from aiops.core.models import LocaleSettings
from aiops.jobs.models import Job
from aiops.operations.models import RetentionSettings

admin.site.register(RetentionSettings, SettingsAdmin)


admin.site.register(LocaleSettings, SettingsAdmin)


@admin.register(Job)
class JobAdmin(ReadOnlyAdmin):
    exclude = ["lease_token"]
    list_display = ["kind", "key", "queue", "due_at", "attempts", "last_error"]
    list_filter = ["queue", ("last_error", admin.EmptyFieldListFilter)]
    ordering = ["due_at"]
    search_fields = ["kind", "=key"]
