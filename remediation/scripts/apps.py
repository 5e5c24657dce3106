from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class CommandsConfig(AppConfig):
    name = "remediation.scripts"
    verbose_name = _("Scripts")
