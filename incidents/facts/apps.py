from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class FactsConfig(AppConfig):
    name = "incidents.facts"
    verbose_name = _("Facts")
