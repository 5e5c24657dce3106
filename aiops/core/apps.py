from django.apps import AppConfig


class CoreConfig(AppConfig):
    name = "aiops.core"
    verbose_name = "Audit and access"
