from django.apps import AppConfig


class ConnectorsConfig(AppConfig):
    name = "aiops.connectors"
    verbose_name = "Connections"
