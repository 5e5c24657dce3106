from django.apps import AppConfig


class CatalogConfig(AppConfig):
    name = "incidents.catalog"
    verbose_name = "Catalogue"
