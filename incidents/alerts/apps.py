from django.apps import AppConfig


class AlertsConfig(AppConfig):
    name = "incidents.alerts"
    verbose_name = "Alerts"
