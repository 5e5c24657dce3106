"""Turns what the OpenID Connect provider says of a person into a user with a role and teams."""

import re
from datetime import timedelta
from itertools import count

from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction
from django.utils.translation import gettext as _

from aiops.accounts import access_hold
from aiops.accounts.access import set_access
from aiops.audit import trail
from aiops.audit.usernames import is_reserved
from aiops.core import clock
from aiops.core.errors import ForbiddenError
from aiops.core.locks import lock_name
from aiops.core.roles import Actor, Role
from aiops.core.types import JsonObject
from aiops.sso.models import GroupRule, Identity

PROVIDER = Actor("single sign-on")
# No provider says that someone has left. Each login shows that they have not.
VOUCHED_FOR = timedelta(days=7)


def admit(issuer: str, subject: str, claims: JsonObject) -> User:
    """The provider has the last word on access: it is set anew at each login."""
    # After a restore, the rules for groups are as old as the users.
    access_hold.require_released()
    rules = list(GroupRule.objects.filter(group__in=groups_in(claims)))
    with transaction.atomic():
        lock_name(f"login {subject}")
        user = User.objects.filter(identity__issuer=issuer, identity__subject=subject).first()
        if rules:
            user = user or _new_user(issuer, subject, claims)
            _grant(user, rules)
        elif user:
            # Their tokens and other sessions lose their rights too.
            set_access(user, Role.VIEWER, [], confined=True, actor=PROVIDER)
    if not (user and rules):
        raise ForbiddenError(_("None of your groups has access to AIOps. Ask an admin to add one."))
    if not user.is_active:
        raise ForbiddenError(_("Your account in AIOps has been deactivated."))
    return user


def require_vouched(user: User) -> None:
    """For what a user does without the provider, as through an API token."""
    lapsed = (user.last_login or user.date_joined) < clock.now() - VOUCHED_FOR
    if lapsed and Identity.objects.filter(user=user).exists():
        raise ForbiddenError(
            _(
                "This token's owner has not logged in through single sign-on for %(days)s days. "
                "It works again once they have."
            )
            % {"days": VOUCHED_FOR.days}
        )


def groups_in(claims: JsonObject) -> list[str]:
    """The claim's name may be a path, such as Keycloak's realm_access.roles."""
    name = settings.OIDC_GROUPS_CLAIM
    found: object = claims
    for key in [name] if name in claims else name.split("."):
        found = found.get(key) if isinstance(found, dict) else None
    groups = found if isinstance(found, list) else [found]
    return [group for group in groups if isinstance(group, str) and "\0" not in group]


def name_in(claims: JsonObject) -> str:
    given = claims.get("preferred_username") or claims.get("email") or claims.get("sub")
    return re.sub(r"[^\w.@+-]+", "-", str(given))[:140]


def _grant(user: User, rules: list[GroupRule]) -> None:
    """Reading everywhere and approving for one team must not add up to approving everywhere."""
    role = Role(max((rule.role for rule in rules), key=Role.values.index))
    deciding = [rule for rule in rules if rule.role == role]
    teams = {team for rule in deciding for team in rule.teams.all()}
    confined = all(rule.confined for rule in deciding)
    set_access(user, role, teams, confined=confined, actor=PROVIDER)


def _new_user(issuer: str, subject: str, claims: JsonObject) -> User:
    wanted = name_in(claims)
    lock_name(f"username {wanted.lower()}")
    names = (wanted if number == 1 else f"{wanted}-{number}" for number in count(1))
    name = next(
        name
        for name in names
        if not is_reserved(name) and not User.objects.filter(username__iexact=name).exists()
    )
    details = {"email": "email", "first_name": "given_name", "last_name": "family_name"}
    user = User.objects.create_user(
        name, **{field: str(claims.get(claim) or "")[:150] for field, claim in details.items()}
    )
    identity = Identity.objects.create(user=user, issuer=issuer, subject=subject)
    trail.record_change(user, PROVIDER, None, trail.snapshot(user), {"identity": str(identity)})
    return user
