from django.apps import AppConfig
from django.contrib.admin.apps import AdminConfig
from django.contrib.auth import signals


class ConsoleConfig(AppConfig):
    name = "aiops.console"

    def ready(self) -> None:
        from aiops.console import people

        signals.user_logged_in.connect(people.record_login)
        signals.user_logged_out.connect(people.record_logout)
        signals.user_login_failed.connect(people.record_failed_login)


class GovernanceConfig(AdminConfig):
    default_site = "aiops.console.admin_site.GovernanceSite"
