"""The embedded PostgreSQL. It listens only on a socket inside its own private folder."""

import os
import pwd
import shutil
import signal
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import psutil
import psycopg

from aiops.core import disk
from aiops.core.errors import RefusedError
from aiops.local import programs
from aiops.local.launch import Program, python_path

# Commits stay durable. These sizes suit storms of small writes on a machine shared with the rest.
_SETTINGS = {
    "listen_addresses": "",
    "unix_socket_directories": ".",
    "port": "5432",
    "shared_buffers": "128MB",
    "max_connections": "150",
    "checkpoint_timeout": "15min",
    "wal_compression": "lz4",
    "random_page_cost": "1.1",
    "io_method": "sync",
    "jit": "off",
    # The job and inbox tables are small and turn over fast.
    "autovacuum_naptime": "10s",
}


def url(folder: Path, database: str = "aiops") -> str:
    return f"postgresql://aiops@/{database}?host={folder}&port=5432"


def server(folder: Path, extra_settings: Mapping[str, str] | None = None) -> Program:
    """The server of the cluster in `folder`, which is made if it is not there."""
    binaries = programs.postgres_folder()
    if not folder.exists():
        _initialise(binaries, folder)
    settings = {**_SETTINGS, **_log_sizes(folder), **(extra_settings or {})}
    options = [f"--{name}={value}" for name, value in settings.items()]
    return _program("postgres", binaries, folder, options)


def _log_sizes(folder: Path) -> dict[str, str]:
    """On a small disk, PostgreSQL's own log must not be what fills it."""
    most = min(max(disk.room_in(folder).total // disk.MB // 10, 32), 2048)
    return {"max_wal_size": f"{most}MB", "min_wal_size": f"{min(most, 80)}MB"}


def create_database(folder: Path) -> bool:
    """Make sure of the product's database; False while the server does not answer yet."""
    try:
        with psycopg.connect(url(folder, "postgres"), autocommit=True) as connection:
            if not connection.execute("SELECT 1 FROM pg_database WHERE datname = 'aiops'").rowcount:
                connection.execute("CREATE DATABASE aiops")
    except psycopg.OperationalError:
        _remove_stale_locks(folder)
        return False
    return True


def _remove_stale_locks(folder: Path) -> None:
    """PostgreSQL takes a killed server that nobody has reaped, as in a container, for alive."""
    for lock in folder / "postmaster.pid", folder / ".s.PGSQL.5432.lock":
        with suppress(OSError, ValueError, psutil.Error):
            holder = psutil.Process(int(lock.read_text().partition("\n")[0]))
            if holder.status() == psutil.STATUS_ZOMBIE:
                lock.unlink()


def _initialise(binaries: Path, folder: Path) -> None:
    # Built aside, so that an interrupted run leaves no half of a cluster.
    draft = folder.with_suffix(".new")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(mode=0o700)
    if os.geteuid() == 0:
        os.chown(draft, *_unprivileged_account())
    # With the plain C locale PostgreSQL would not take Chinese characters for letters.
    options = ["--username=aiops", "--auth=trust", "--encoding=UTF8", "--locale=C.UTF-8"]
    done = subprocess.run(
        _program("initdb", binaries, draft, options).launcher(draft.parent),
        env={**os.environ, **python_path()},
        capture_output=True,
        text=True,
        start_new_session=True,
    )
    for litter in draft.parent.glob("initdb.*"):
        litter.unlink()
    if done.returncode:
        raise RefusedError(
            f"Cannot make a database in {folder}: {done.stderr.strip().rpartition(chr(10))[2]}\n"
            f"The account that owns {draft} must be able to run the programs in {binaries}; "
            "AIOPS_CACHE_DIR moves them."
        )
    draft.rename(folder)


def _program(name: str, binaries: Path, folder: Path, options: list[str]) -> Program:
    data, account = str(folder.resolve()), None
    if os.geteuid() == 0:
        # PostgreSQL refuses to run as root. Its account may not enter the folders above its own
        # (root's home, a private temporary folder), so it is pointed at where it already stands.
        owner = folder.stat()
        account = owner.st_uid, owner.st_gid
        if Path("/proc/self/cwd").exists():
            data = "/proc/self/cwd"
    argv = [str(binaries / name), "-D", data, *options]
    # SIGINT is the fast shutdown, which does not wait for clients to leave.
    return Program(name, argv, str(folder), signal.SIGINT, account)


def _unprivileged_account() -> tuple[int, int]:
    for name in "aiops", "nobody":
        with suppress(KeyError):
            account = pwd.getpwnam(name)
            return account.pw_uid, account.pw_gid
    raise RefusedError("PostgreSQL does not run as root. Add an account named aiops for it.")
