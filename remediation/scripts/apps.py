from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class CommandsConfig(AppConfig):
    name = "remediation.scripts"
    # Its tables, its migrations and sealed audit entries go by this.
    label = "commands"
    verbose_name = _("Scripts")
