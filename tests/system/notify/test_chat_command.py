import os
import re
import sys

import pytest
from django.db import connection as database

from tests.support.chats import FakeFeishu
from tests.support.paged_incidents import (
    open_incident,
)
from tests.support.servers import running

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.mark.parametrize("chat", [FakeFeishu], indirect=True)
def test_the_chat_command_takes_a_tap_and_ends_on_sigterm(chat, room, tmp_path):
    open_incident()
    name = database.settings_dict["NAME"]
    test_url = re.sub(r"/[^/?]*(?=\?|$)", f"/{name}", os.environ["DATABASE_URL"], count=1)
    environment = os.environ | {"DATABASE_URL": test_url}

    with running(
        [sys.executable, "-m", "aiops", "chat"], tmp_path / "log", env=environment
    ) as process:
        assert chat.tap("Acknowledge", "ray") == "Acknowledged."
        assert chat.pings == 1

    assert process.returncode == 0
