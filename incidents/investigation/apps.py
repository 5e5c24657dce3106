from django.apps import AppConfig


class InvestigationConfig(AppConfig):
    name = "incidents.investigation"
    verbose_name = "Investigation"
