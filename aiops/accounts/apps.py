from typing import Any

from django.apps import AppConfig
from django.contrib.auth import get_user_model, signals

from aiops.audit.usernames import validate_username


class AccountsConfig(AppConfig):
    name = "aiops.accounts"

    def ready(self) -> None:
        # It needs the models, which are not loaded when this module is.
        from aiops.accounts import logins

        # On the field, so that it holds for the admin, `aiops admin` and `createsuperuser` alike.
        username: Any = get_user_model()._meta.get_field("username")
        username.validators.append(validate_username)
        signals.user_logged_in.connect(logins.record_login)
        signals.user_logged_out.connect(logins.record_logout)
        signals.user_login_failed.connect(logins.record_failed_login)
