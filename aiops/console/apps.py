from django.apps import AppConfig
from django.contrib.admin.apps import AdminConfig


class ConsoleConfig(AppConfig):
    name = "aiops.console"


class GovernanceConfig(AdminConfig):
    default_site = "aiops.console.admin_site.GovernanceSite"
