from django.contrib.auth import SESSION_KEY
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.db.models.functions import Now

from aiops.accounts.models import ApiToken
from aiops.accounts.tokens import revoke_token
from aiops.core.roles import Actor


def end_access(user: User, *, actor: Actor) -> None:
    """End the user's sessions and remove their tokens, so that activating them revives neither."""
    live = Session.objects.filter(expire_date__gt=Now()).iterator()
    theirs = [each.pk for each in live if each.get_decoded().get(SESSION_KEY) == str(user.pk)]
    Session.objects.filter(pk__in=theirs).delete()
    for token in ApiToken.objects.filter(user=user):
        revoke_token(token.name, actor=actor)
