from django.apps import AppConfig


class FactsConfig(AppConfig):
    name = "incidents.facts"
    verbose_name = "Facts"
