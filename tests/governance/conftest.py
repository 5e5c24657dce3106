import pytest

from aiops.core.roles import Role
from tests.support.console import logged_in
from tests.support.people import make_user


@pytest.fixture
def root(db):
    return logged_in(make_user("root", Role.ADMIN))
