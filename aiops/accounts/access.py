"""Who may do what. A user or a token becomes the `Actor` that every write function takes."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from django.contrib.auth import SESSION_KEY
from django.contrib.auth.backends import ModelBackend
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.db.models.functions import Now
from django.utils.translation import gettext as _

from aiops.accounts.models import ApiToken, Profile
from aiops.accounts.tokens import revoke_token
from aiops.audit import trail
from aiops.audit.usernames import audited_name
from aiops.core.errors import ForbiddenError
from aiops.core.language import recorded
from aiops.core.roles import Actor, Role
from aiops.core.types import JsonObject


def actor_for(user: User) -> Actor:
    profile = Profile.objects.filter(user=user).first() or Profile()
    role = Role.ADMIN if user.is_superuser else Role(profile.role)
    team_ids = None
    if profile.confined and role is not Role.ADMIN:
        team_ids = frozenset(user.teams.values_list("pk", flat=True))
    return Actor(audited_name(user.get_username()), role, user.pk, team_ids)


def actor_for_token(token: ApiToken) -> Actor:
    role = Role(token.role)
    if token.user is None:
        return Actor(f"token {token.name}", role)
    owner = actor_for(token.user)
    name = f"{owner.name} (token {token.name})"
    return replace(owner, name=name, role=role if owner.can(role) else owner.role)


def access_of(user: User) -> JsonObject:
    return {
        "role": actor_for(user).role,
        "confined": Profile.objects.filter(user=user, confined=True).exists(),
        "teams": sorted(team.name for team in user.teams.all()),
    }


def set_access(
    user: User, role: Role, teams: Iterable[Any], *, confined: bool, actor: Actor
) -> None:
    actor.require(Role.ADMIN)
    before = access_of(user)
    Profile.objects.update_or_create(user=user, defaults={"role": role, "confined": confined})
    user.is_staff = user.is_superuser = role == Role.ADMIN
    user.save(update_fields=["is_staff", "is_superuser"])
    user.teams.set(teams)
    if (after := access_of(user)) != before:
        trail.record(
            trail.Kind.CONFIGURATION,
            "access_changed",
            actor,
            recorded("Changed the role or teams of %(user)s", user=user),
            subject=user,
            before=before,
            after=after,
        )


def is_admin(user: Any) -> bool:
    if not hasattr(user, "is_admin"):
        # The admin site asks once for every model on every page.
        user.is_admin = user.is_active and actor_for(user).can(Role.ADMIN)
    return user.is_admin


class RoleBackend(ModelBackend):
    """Django's model permissions follow from the role: an admin has all, anyone else none."""

    def has_perm(self, user_obj: Any, perm: str, obj: Any = None) -> bool:
        return is_admin(user_obj)

    def has_module_perms(self, user_obj: Any, app_label: str) -> bool:
        return is_admin(user_obj)


def end_access(user: User, *, actor: Actor) -> None:
    """End the user's sessions and remove their tokens, so that activating them revives neither."""
    live = Session.objects.filter(expire_date__gt=Now()).iterator()
    theirs = [each.pk for each in live if each.get_decoded().get(SESSION_KEY) == str(user.pk)]
    Session.objects.filter(pk__in=theirs).delete()
    for token in ApiToken.objects.filter(user=user):
        revoke_token(token.name, actor=actor)


def actor_as_allowed_now(user: User) -> Actor:
    """For a job that does what the user asked for a while ago."""
    if not user.is_active:
        raise ForbiddenError(_("The user who asked for it is no longer active."))
    return actor_for(user)
