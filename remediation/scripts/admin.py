from django.contrib import admin

from aiops.audit.admin_base import AuditedAdmin
from remediation.scripts.models import Command


@admin.register(Command)
class CommandAdmin(AuditedAdmin):
    list_display = ["name", "danger", "description"]
    list_filter = ["danger"]
    search_fields = ["name", "description"]
    autocomplete_fields = ["targets"]
