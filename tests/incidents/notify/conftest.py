import pytest

from aiops.connectors.models import Connection
from aiops.core.roles import Role
from aiops.jobs import queue
from aiops.workflows.paging.calls import REVIEW
from incidents.catalog.models import Target
from incidents.notify.models import ChatIdentity
from tests.incidents.notify.chats import FakeFeishu, FakeSlack
from tests.incidents.notify.helpers import PAGING, TRIAGE, team
from tests.support.paging import make_channel, make_route
from tests.support.people import make_user


@pytest.fixture(params=[FakeFeishu, FakeSlack], ids=["feishu", "slack"])
def chat(request):
    with request.param().running() as fake:
        yield fake


@pytest.fixture
def room(db, chat):
    """The team's pages go to the chat, where Ann may approve."""
    connection = chat.connect()
    make_route(team(), make_channel("room", "chat", connection, chat.chat))
    for name, role in [("ann", Role.APPROVER), ("bo", Role.APPROVER), ("ray", Role.RESPONDER)]:
        ChatIdentity.objects.create(
            connection=connection, chat_user=name, user=make_user(name, role)
        )
    return connection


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
