from django.apps import AppConfig


class CommandsConfig(AppConfig):
    name = "remediation.commands"
    verbose_name = "Scripts"
