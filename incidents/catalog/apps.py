from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class CatalogConfig(AppConfig):
    name = "incidents.catalog"
    verbose_name = _("Catalogue")
