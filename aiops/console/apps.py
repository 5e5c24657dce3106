from django.apps import AppConfig


class ConsoleConfig(AppConfig):
    name = "aiops.console"
    verbose_name = "Console"
