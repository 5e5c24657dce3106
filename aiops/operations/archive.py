"""A backup: one ZIP file with a manifest, the secret key and the output of pg_dump."""

import hashlib
import os
import shutil
import subprocess
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import IO, Literal

import pydantic
from django.conf import settings
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder
from psycopg import conninfo

from aiops.audit import chain, trail
from aiops.connectors import sealing
from aiops.core import clock
from aiops.core.errors import RefusedError
from aiops.core.language import recorded
from aiops.core.roles import Actor, Role

MANIFEST, SECRET_KEY, DUMP = "manifest.json", "secret_key", "database.sql"
# They would bury the cause of a failure.
_NO_NOTICES = "SET client_min_messages = warning;"


class Manifest(pydantic.BaseModel):
    format: Literal[1] = 1
    taken_at: datetime
    postgresql: int
    # Each as "app.name".
    migrations: list[str]
    key_fingerprint: str
    # Empty if write credentials are under the secret key. The private key is never in a backup.
    write_public_key: str


def fingerprint(key: str) -> str:
    return hashlib.sha256(f"aiops backup {key}".encode()).hexdigest()[:16]


def server_version() -> int:
    with connection.cursor() as cursor:
        cursor.execute("SELECT current_setting('server_version_num')::int / 10000")
        return cursor.fetchone()[0]


def write_backup(file: IO[bytes], programs: Path, *, actor: Actor, with_key: bool = True) -> None:
    """One consistent snapshot, while the installation runs. `programs` holds pg_dump."""
    actor.require(Role.ADMIN)
    trail.record(
        trail.Kind.CONFIGURATION, "backup_started", actor, recorded("A backup was started")
    )
    # This also refuses a secret key that is not the database's, which would spoil the backup.
    chain.seal()
    options = ["--no-owner", "--no-privileges", "--no-comments", "--encoding=UTF8"]
    manifest = _manifest()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        with (
            _client(programs / "pg_dump", *options, stdout=subprocess.PIPE) as dumping,
            archive.open(DUMP, "w", force_zip64=True) as member,
        ):
            assert dumping.stdout
            shutil.copyfileobj(dumping.stdout, member)
        if with_key:
            archive.writestr(SECRET_KEY, settings.SECRET_KEY)
        # Last, so that half a dump in a pipe cannot pass for a backup.
        archive.writestr(MANIFEST, manifest.model_dump_json(indent=2))


class Backup:
    def __init__(self, file: IO[bytes]) -> None:
        try:
            self._archive = zipfile.ZipFile(file)
            self._archive.getinfo(DUMP)
            self.manifest = Manifest.model_validate_json(self._archive.read(MANIFEST))
            has_key = SECRET_KEY in self._archive.namelist()
            self.secret_key = self._archive.read(SECRET_KEY).decode() if has_key else None
        except (zipfile.BadZipFile, zlib.error, KeyError, pydantic.ValidationError):
            raise RefusedError(
                "This is not a whole backup of AIOps, or is one of a later release."
            ) from None

    def load(self, programs: Path, before: str, after: str) -> None:
        """Run the dump between two pieces of SQL, in one transaction. `programs` holds psql."""
        options = ["--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL}
        try:
            with _client(programs / "psql", *options, **pipes) as loading:
                assert loading.stdin
                # COMMIT is sent only after the dump's checksum has held. If psql has stopped
                # reading, it says why.
                with suppress(BrokenPipeError), loading.stdin, self._archive.open(DUMP) as dump:
                    loading.stdin.write(f"{_NO_NOTICES}\nBEGIN;\n{before}\n".encode())
                    shutil.copyfileobj(dump, loading.stdin)
                    loading.stdin.write(f"\n{after}\nCOMMIT;\n".encode())
        except (zipfile.BadZipFile, zlib.error) as error:
            raise RefusedError(f"The backup is damaged, and nothing was changed: {error}") from None


def _manifest() -> Manifest:
    return Manifest(
        taken_at=clock.now(),
        postgresql=server_version(),
        migrations=sorted(map(".".join, MigrationRecorder(connection).applied_migrations())),
        key_fingerprint=fingerprint(settings.SECRET_KEY),
        write_public_key=bytes(sealing.public_key()).hex() if sealing.has_own_pair() else "",
    )


@contextmanager
def _client(program: Path, *options: str, **pipes: int) -> Iterator[subprocess.Popen[bytes]]:
    """The password goes in the environment, where other users cannot see it."""
    connection.ensure_connection()
    server = connection.connection.info
    address = conninfo.make_conninfo(
        **server.get_parameters() | {"options": "", "application_name": program.name}
    )
    with tempfile.TemporaryFile() as errors:
        with subprocess.Popen(
            [program, f"--dbname={address}", "--no-password", *options],
            env=os.environ | {"PGPASSWORD": server.password},
            stdin=pipes.get("stdin", subprocess.DEVNULL),
            stdout=pipes["stdout"],
            stderr=errors,
        ) as process:
            yield process
        if process.returncode:
            errors.seek(0)
            raise RefusedError(f"{program.name} failed: {errors.read().decode(errors='replace')}")
