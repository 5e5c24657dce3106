import pytest
from django.contrib.auth.models import User

from aiops.accounts.access import actor_for
from aiops.accounts.models import Profile
from aiops.core.roles import Role

PASSWORD = "correct horse"


def make_user(name, role=Role.RESPONDER, teams=()):
    """With `teams`, the user is confined to them."""
    admin = role == Role.ADMIN
    user = User.objects.create_user(name, password=PASSWORD, is_staff=admin, is_superuser=admin)
    Profile.objects.create(user=user, role=role, confined=bool(teams))
    user.teams.set(teams)
    return user


@pytest.fixture
def responder(db):
    return actor_for(make_user("responder", Role.RESPONDER))


@pytest.fixture
def approver(db):
    return actor_for(make_user("approver", Role.APPROVER))
