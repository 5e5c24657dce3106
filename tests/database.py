"""A throw-away PostgreSQL for a test run that was given none."""

import atexit
import shutil
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from aiops.local import postgres
from aiops.local.supervisor import Supervisor, short_path


@contextmanager
def running_postgres(data_folder):
    """The embedded PostgreSQL of a data folder, alone. Yields its URL."""
    with short_path(data_folder) as folder:
        server = postgres.server(folder / "postgres", {"fsync": "off", "full_page_writes": "off"})
        with Supervisor(folder, [], {}, servers=[server]) as supervisor:
            supervisor.start("postgres")
            supervisor.wait_for("postgres", lambda: postgres.create_database(folder / "postgres"))
            yield postgres.url(folder / "postgres")


def start_database():
    """Return its URL. It ends with this process."""
    held = ExitStack()
    atexit.register(held.close)
    folder = Path(tempfile.mkdtemp(prefix="aiops-test-database-"))
    held.callback(shutil.rmtree, folder)
    return held.enter_context(running_postgres(folder))
