from django.apps import AppConfig
from django.contrib.admin.apps import SimpleAdminConfig


class ConsoleConfig(AppConfig):
    name = "aiops.console"


class GovernanceConfig(SimpleAdminConfig):
    """`aiops.urls` loads its pages, which no worker needs."""

    default_site = "aiops.console.admin_site.GovernanceSite"
