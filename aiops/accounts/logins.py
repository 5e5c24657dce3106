"""The login form, and the record of who came in."""

from typing import Any

from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.http import HttpRequest

from aiops.accounts import access_hold
from aiops.audit import trail
from aiops.audit.usernames import audited_name
from aiops.core.errors import ForbiddenError
from aiops.core.language import recorded
from aiops.core.roles import Actor
from aiops.core.types import JsonObject


class LoginForm(AuthenticationForm):
    def confirm_login_allowed(self, user: Any) -> None:
        super().confirm_login_allowed(user)
        try:
            access_hold.require_released(user)
        except ForbiddenError as error:
            raise ValidationError(str(error)) from None


def record_new_password(user: Any, *, by: str) -> None:
    summary = recorded("Changed the password of %(user)s", user=user.get_username())
    trail.record(
        trail.Kind.CONFIGURATION, "password_changed", Actor(audited_name(by)), summary, subject=user
    )


def record_login(request: HttpRequest, user: User, **signal: Any) -> None:
    how = "single sign-on" if hasattr(user, "identity") else "password"
    _record("logged_in", recorded("Logged in"), audited_name(user.username), request, {"by": how})


def record_logout(request: HttpRequest, user: User | None, **signal: Any) -> None:
    if user:
        _record("logged_out", recorded("Logged out"), audited_name(user.username), request, {})


def record_failed_login(credentials: JsonObject, request: HttpRequest, **signal: Any) -> None:
    # What was typed for an unknown name may be a password.
    user = User.objects.filter(username=credentials.get("username")).first()
    name = audited_name(user.username) if user else "unknown name"
    _record("login_failed", recorded("Login failed"), name, request, {})


def record_refused_login(request: HttpRequest, person: JsonObject) -> None:
    """The provider knows them, but they have no access. Their groups tell an admin why."""
    summary = recorded("Refused a login through single sign-on")
    _record("login_refused", summary, "single sign-on", request, person)


def _record(event: str, summary: str, name: str, request: HttpRequest, more: JsonObject) -> None:
    context = {"address": request.META.get("REMOTE_ADDR")} | more
    trail.record(trail.Kind.LOGIN, event, Actor(name), summary, context=context)
