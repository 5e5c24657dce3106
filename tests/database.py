"""A throw-away PostgreSQL for a test run that was given none."""

import atexit
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path

from aiops.local import postgres
from aiops.local.supervisor import Supervisor, short_path


def start_database():
    """Return its URL. It ends with this process."""
    held = ExitStack()
    atexit.register(held.close)
    folder = Path(tempfile.mkdtemp(prefix="aiops-test-database-"))
    held.callback(shutil.rmtree, folder)
    folder = held.enter_context(short_path(folder))
    server = postgres.server(folder / "postgres", {"fsync": "off", "full_page_writes": "off"})
    supervisor = held.enter_context(Supervisor(folder, [], {}, servers=[server]))
    supervisor.start("postgres")
    supervisor.wait_for("postgres", lambda: postgres.create_database(folder / "postgres"))
    return postgres.url(folder / "postgres")
