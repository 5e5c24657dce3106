import os
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import click

from aiops.core.roles import COMMAND_LINE
from aiops.local.database import client_programs, reachable_database


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, allow_dash=True, path_type=Path))
@click.option(
    "--without-key", is_flag=True, help="Leave out the secret key; you keep it elsewhere."
)
def command(file: Path, without_key: bool) -> None:
    """Write the database and the secret key to FILE, or with -, to standard output."""
    with reachable_database(), _output(file) as output:
        from aiops.operations.archive import server_version, write_backup

        programs = client_programs(server_version())
        write_backup(output, programs, actor=COMMAND_LINE, with_key=not without_key)
    key = "Restoring it takes the secret key." if without_key else "It holds the secret key."
    click.echo(f"The backup is written. {key}", err=True)


@contextmanager
def _output(path: Path) -> Iterator[IO[bytes]]:
    """Only its owner can read it, and it replaces an older file only once it is whole."""
    if str(path) == "-":
        # The shell made the file, with its own umask. A pipe has no readers to keep out.
        with suppress(OSError):
            if stat.S_ISREG(os.fstat(sys.stdout.fileno()).st_mode):
                os.fchmod(sys.stdout.fileno(), 0o600)
        yield sys.stdout.buffer
        return
    try:
        with tempfile.TemporaryDirectory(prefix=f".{path.name}.", dir=path.parent) as folder:
            draft = Path(folder, "draft")
            draft.touch(0o600)
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
    except OSError as error:
        raise click.ClickException(f"Cannot write {path}: {error.strerror}.") from None
