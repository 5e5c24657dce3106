from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class EvidenceConfig(AppConfig):
    name = "incidents.evidence"
    verbose_name = _("Evidence")
