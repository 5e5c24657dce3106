from typing import Any

from django.apps import AppConfig
from django.contrib.admin.apps import AdminConfig
from django.contrib.auth import get_user_model, signals

from aiops.accounts.usernames import validate_username


class ConsoleConfig(AppConfig):
    name = "aiops.console"

    def ready(self) -> None:
        from aiops.console import people

        # On the field, so that it holds for the admin, `aiops admin` and `createsuperuser` alike.
        username: Any = get_user_model()._meta.get_field("username")
        username.validators.append(validate_username)
        signals.user_logged_in.connect(people.record_login)
        signals.user_logged_out.connect(people.record_logout)
        signals.user_login_failed.connect(people.record_failed_login)


class GovernanceConfig(AdminConfig):
    default_site = "aiops.console.admin_site.GovernanceSite"
