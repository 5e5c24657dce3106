import pytest

from aiops.connectors.models import Connection
from aiops.jobs import queue
from aiops.workflows.paging.calls import REVIEW
from incidents.catalog.models import Target
from tests.support.paged_incidents import PAGING, TRIAGE, team
from tests.support.paging import make_route


@pytest.fixture
def spool(db, tmp_path):
    """A registered folder with one old file, which a fix would delete."""
    (tmp_path / "old.log").write_text("x" * 100)
    Target.objects.create(
        name="spool",
        kind="folder",
        service="checkout",
        connection=Connection.objects.create(name="read", kind="local"),
        write_connection=Connection.objects.create(name="write", kind="local", access="write"),
        config={"path": str(tmp_path), "deletable": ["*.log"], "min_age": "0s"},
    )
    return tmp_path


@pytest.fixture
def two_levels(phones):
    make_route(team(), phones.channel("first"), phones.channel("second"))


@pytest.fixture
def wait(db, timeline):
    """Let time pass for triage and paging. No investigation runs, so none concludes."""
    queue.enqueue(REVIEW)
    return lambda **span: timeline.run_for(*TRIAGE, *PAGING, **span)
