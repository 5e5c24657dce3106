from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class CoverageConfig(AppConfig):
    name = "incidents.coverage"
    verbose_name = _("Coverage")
