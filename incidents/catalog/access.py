"""Turns a user or a token into the `Actor` that every write function takes."""

from dataclasses import replace

from django.contrib.auth.models import User

from aiops.accounts.usernames import audited_name
from aiops.core.models import ApiToken, Profile
from aiops.core.roles import Actor, Role
from incidents.catalog.models import Team


def actor_for(user: User) -> Actor:
    profile = Profile.objects.filter(user=user).first() or Profile()
    role = Role.ADMIN if user.is_superuser else Role(profile.role)
    team_ids = None
    if profile.confined and role is not Role.ADMIN:
        team_ids = frozenset(Team.objects.filter(members=user).values_list("pk", flat=True))
    return Actor(audited_name(user.get_username()), role, user.pk, team_ids)


def actor_for_token(token: ApiToken) -> Actor:
    role = Role(token.role)
    if token.user is None:
        return Actor(f"token {token.name}", role)
    owner = actor_for(token.user)
    name = f"{owner.name} (token {token.name})"
    return replace(owner, name=name, role=role if owner.can(role) else owner.role)
