"""The way back in for an operator who has a shell and no admin's password."""

import secrets

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import transaction

from aiops.accounts import access_hold
from aiops.accounts.access import end_access
from aiops.accounts.models import Profile
from aiops.audit import trail
from aiops.core.errors import RefusedError
from aiops.core.language import recorded
from aiops.core.roles import Actor, Role


@transaction.atomic
def make_admin(name: str, *, actor: Actor) -> str:
    """Add the user or take the existing one, and return a new password."""
    actor.require(Role.ADMIN)
    user = User.objects.filter(username=name).first() or User(username=name)
    if hasattr(user, "identity"):
        raise RefusedError(f"{name} logs in through the provider. Choose another name.")
    if not user.is_active:
        end_access(user, actor=actor)
    password = secrets.token_urlsafe(12)
    user.set_password(password)
    user.is_active = user.is_staff = user.is_superuser = True
    try:
        user.full_clean()
    except ValidationError as error:
        raise RefusedError(" ".join(error.messages)) from None
    user.save()
    access_hold.release(user)
    Profile.objects.update_or_create(user=user, defaults={"role": Role.ADMIN})
    summary = recorded("Made %(name)s an admin, with a new password", name=name)
    trail.record(trail.Kind.CONFIGURATION, "admin_made", actor, summary, subject=user)
    return password
