from django.contrib import admin

from aiops.core.admin_base import SettingsAdmin
from aiops.operations.models import RetentionSettings

admin.site.register(RetentionSettings, SettingsAdmin)
