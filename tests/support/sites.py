"""An installation that has been in use, and empty databases to restore it into."""

import secrets
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from click.testing import CliRunner
from django.db import connection

from aiops.accounts.access import actor_for
from aiops.accounts.tokens import issue_token
from aiops.cli import main
from aiops.core.roles import SYSTEM, Role
from aiops.operations.preparing import make_first_admin
from learning.feedback import confirm_cause
from runbooks.versions import install_library
from tests.support.jobs import run_jobs
from tests.support.own_database import delete_all_rows, execute, use_database
from tests.support.people import make_user

READ_SECRET, WRITE_SECRET = {"token": "reads-things"}, {"token": "changes-things"}


def aiops(*arguments, fails=False):
    """Run the command in this process, and return what it printed."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert bool(result.exit_code) == fails, result.output
    return result.output


def apply(text):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "site.yaml").write_text(text)
        return aiops("apply", Path(folder, "site.yaml"))


def store_secrets(phones):
    """One of each kind. Returns an API token."""
    apply(f"""
connections:
  - {{name: reader, kind: http, config: {{url: "{phones.url}"}}, secrets: {READ_SECRET}}}
  - name: writer
    kind: http
    access: write
    config: {{url: "{phones.url}"}}
    secrets: {WRITE_SECRET}
""")
    phones.route_to(None, severity="warning")
    return issue_token("script", Role.APPROVER, actor=SYSTEM)


def live_through(estate):
    """Returns an incident that was fixed and confirmed, and one whose fix waits for approval."""
    install_library()
    estate.fill("cart")
    fixed = estate.approve(estate.alert("DiskFull", "cart", group="cart"))
    confirm_cause(fixed.pk, actor=actor_for(make_user("ada", Role.APPROVER)))
    run_jobs()
    estate.fill("search")
    waiting = estate.alert("DiskFull", "search", group="search")
    assert (fixed.status, waiting.status) == ("resolved", "rca_ready")
    return fixed, waiting


@pytest.fixture
def empty_database(django_db_setup, django_db_blocker):
    """Inside `with empty_database():`, Django uses a new database.

    It has no tables or, if `migrated`, what a first start leaves.
    """

    @contextmanager
    def switch(migrated=False):
        own, name = connection.settings_dict["NAME"], f"test_empty_{secrets.token_hex(4)}"
        template = own if migrated else "template1"
        use_database("postgres")
        execute(f'CREATE DATABASE {name} TEMPLATE "{template}"')
        use_database(name)
        try:
            if migrated:
                delete_all_rows()
                make_first_admin()
            yield
        finally:
            use_database(own)
            execute(f"DROP DATABASE {name} WITH (FORCE)")

    with django_db_blocker.unblock():
        yield switch
