"""Who may do what, and the record of who came in."""

from collections.abc import Iterable
from typing import Any

from django.contrib.auth.models import User
from django.http import HttpRequest

from aiops.core import audit
from aiops.core.models import Profile
from aiops.core.roles import Actor, Role
from aiops.core.types import JsonObject
from incidents.catalog.access import actor_for
from incidents.catalog.models import Team


def access_of(user: User) -> JsonObject:
    return {
        "role": actor_for(user).role,
        "confined": Profile.objects.filter(user=user, confined=True).exists(),
        "teams": [team.name for team in user.teams.all()],
    }


def set_access(
    user: User, role: Role, teams: Iterable[Team], *, confined: bool, actor: Actor
) -> None:
    actor.require(Role.ADMIN)
    before = access_of(user)
    Profile.objects.update_or_create(user=user, defaults={"role": role, "confined": confined})
    user.is_staff = user.is_superuser = role == Role.ADMIN
    user.save(update_fields=["is_staff", "is_superuser"])
    user.teams.set(teams)
    if (after := access_of(user)) != before:
        audit.record(
            audit.Kind.CONFIGURATION,
            "access_changed",
            actor,
            f"Changed the role or teams of {user}",
            subject=user,
            before=before,
            after=after,
        )


def record_login(request: HttpRequest, user: User, **_: Any) -> None:
    _record("logged_in", user.get_username(), request)


def record_logout(request: HttpRequest, user: User | None, **_: Any) -> None:
    if user:
        _record("logged_out", user.get_username(), request)


def record_failed_login(credentials: JsonObject, request: HttpRequest, **_: Any) -> None:
    # What was typed for an unknown name may be a password.
    user = User.objects.filter(username=credentials.get("username")).first()
    _record("login_failed", user.get_username() if user else "unknown name", request)


def _record(event: str, name: str, request: HttpRequest) -> None:
    summary = event.replace("_", " ").capitalize()
    context = {"address": request.META.get("REMOTE_ADDR")}
    audit.record(audit.Kind.LOGIN, event, Actor(name), summary, context=context)
