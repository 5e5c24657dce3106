"""For commands that work on an installation whether or not it is running."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import django

from aiops import environment
from aiops.core.errors import RefusedError
from aiops.local import postgres, programs
from aiops.local.stack import sole_use
from aiops.local.supervisor import Supervisor, short_path


@contextmanager
def reachable_database(*, create: bool = False) -> Iterator[None]:
    """Set Django up. If no `aiops up` runs the embedded PostgreSQL, it runs for the block."""
    folder = environment.data_dir()
    with ExitStack() as held:
        if not os.environ.get("DATABASE_URL") and not _in_use(folder):
            if not (create or (folder / "postgres").exists()):
                raise RefusedError(
                    f"There is no installation in {folder}. Set AIOPS_DATA_DIR or DATABASE_URL."
                )
            held.enter_context(sole_use(folder))
            short = held.enter_context(short_path(folder))
            server = postgres.server(short / "postgres")
            supervisor = held.enter_context(Supervisor(short, [], {}, [server]))
            supervisor.start("postgres")
            supervisor.wait_for("postgres", lambda: postgres.create_database(short / "postgres"))
            found_at = {"DATABASE_URL": postgres.url(short / "postgres")}
            held.enter_context(environment.publishing(folder, found_at))
        os.environ.setdefault("DJANGO_SETTINGS_MODULE", "aiops.settings")
        django.setup()
        yield


def client_programs(major: int) -> Path:
    """The folder of a pg_dump and a psql of the server's own version, whose SQL it takes."""
    search = os.pathsep.join([f"/usr/lib/postgresql/{major}/bin", os.environ.get("PATH", "")])
    if found := shutil.which("pg_dump", path=search):
        said = subprocess.run([found, "--version"], capture_output=True, text=True).stdout
        if re.search(rf"\(PostgreSQL\) {major}\b", said):
            return Path(found).parent
    return programs.postgres_folder(major)


def _in_use(folder: Path) -> bool:
    if not (folder / "up.lock").exists():
        return False
    try:
        with sole_use(folder):
            return False
    except RefusedError:
        return True
