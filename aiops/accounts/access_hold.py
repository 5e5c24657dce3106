"""A backup does not know who lost their access after it, so a restore holds all access."""

from collections.abc import Collection

from django.contrib.auth.models import User
from django.db import transaction
from django.utils.translation import gettext as _

from aiops.accounts.access import end_access
from aiops.accounts.models import AccessHold, ApiToken
from aiops.accounts.tokens import revoke_token
from aiops.audit import trail
from aiops.core.errors import ForbiddenError, RefusedError
from aiops.core.language import recorded
from aiops.core.roles import Actor, Role

# Runs with the backup's data, on its release's schema, which may not have the table yet.
BEGIN_SQL = """
CREATE TABLE IF NOT EXISTS core_accesshold (
    id bigint PRIMARY KEY, user_ids bigint[] NOT NULL, token_ids bigint[] NOT NULL);
DELETE FROM core_accesshold;
INSERT INTO core_accesshold (id, user_ids, token_ids)
VALUES (1, ARRAY(SELECT id FROM auth_user), ARRAY(SELECT id FROM core_apitoken));
UPDATE django_session SET expire_date = least(expire_date, now());
"""


def is_held() -> bool:
    return AccessHold.objects.exists()


def require_released(who: User | ApiToken | None = None) -> None:
    """With nobody named, the hold must be over."""
    holds = AccessHold.objects.all()
    if who is not None:
        field = "user_ids" if isinstance(who, User) else "token_ids"
        holds = holds.filter(**{f"{field}__contains": [who.pk]})
    if holds.exists():
        raise ForbiddenError(
            _(
                "AIOps was restored from a backup. Logins and API tokens are held until an admin "
                "runs `aiops access confirm`."
            )
        )


def release(user: User) -> None:
    for hold in AccessHold.objects.select_for_update():
        hold.user_ids = [pk for pk in hold.user_ids if pk != user.pk]
        hold.save()


@transaction.atomic
def confirm(
    *, without_users: Collection[str], without_tokens: Collection[str], actor: Actor
) -> None:
    """End the hold, after deactivating these users and removing these tokens."""
    actor.require(Role.ADMIN)
    if not AccessHold.objects.all().delete()[0]:
        raise RefusedError(_("Access is not held, so nothing was changed."))
    for name in set(without_tokens):
        revoke_token(name, actor=actor)
    for name in set(without_users):
        if (user := User.objects.filter(username=name).first()) is None:
            raise RefusedError(_("There is no user called %(name)r.") % {"name": name})
        before, user.is_active = trail.snapshot(user), False
        user.save(update_fields=["is_active"])
        trail.record_change(user, actor, before, trail.snapshot(user))
        end_access(user, actor=actor)
    kept = {
        "users": sorted(User.objects.filter(is_active=True).values_list("username", flat=True)),
        "tokens": sorted(ApiToken.objects.values_list("name", flat=True)),
    }
    summary = recorded("Confirmed the users and API tokens after a restore")
    trail.record(trail.Kind.CONFIGURATION, "access_confirmed", actor, summary, context=kept)
