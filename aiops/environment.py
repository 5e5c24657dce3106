"""Where an installation keeps its data, and how its processes find the servers.

A variable of the environment comes first, then whatever a running `aiops up` has published in the
data folder.
"""

import json
import os
import secrets
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import platformdirs

_PUBLISHED = "running.json"
_OWN_KEY = "key_is_given"
# It reaches no other process. Most commands need no broker, so the settings load with it.
_NO_BROKER = "memory://"
WRITE_PUBLIC_KEY = "AIOPS_WRITE_PUBLIC_KEY"


def data_dir() -> Path:
    default = platformdirs.user_data_dir("aiops", use_site_for_root=True)
    return Path(os.environ.get("AIOPS_DATA_DIR") or default).expanduser().absolute()


def database_url() -> str:
    # Settings also load for commands that need no database, so this cannot raise. The address
    # leads nowhere, and never to some other PostgreSQL on this machine.
    return _setting("DATABASE_URL", "postgresql:///aiops?host=/aiops-is-not-running")


def broker_url() -> str:
    return _setting("REDIS_URL", _NO_BROKER)


def has_broker() -> bool:
    return broker_url() != _NO_BROKER


def require_broker() -> None:
    if not has_broker():
        raise SystemExit("Error: set REDIS_URL, through which the scheduler wakes the workers.")


def write_public_key() -> str:
    return _setting(WRITE_PUBLIC_KEY, "")


def public_url() -> str:
    url = _setting("AIOPS_PUBLIC_URL", "http://127.0.0.1:8000").strip().rstrip("/")
    scheme, _, rest = url.partition("://")
    if scheme.lower() not in ("http", "https") or not rest:
        raise SystemExit("Error: write AIOPS_PUBLIC_URL as https://aiops.example.com.")
    return f"{scheme.lower()}://{rest}"


def allowed_hosts() -> list[str]:
    public = urlsplit(public_url()).hostname or ""
    further = os.environ.get("AIOPS_ALLOWED_HOSTS", "").replace(",", " ").split()
    return [f"[{public}]" if ":" in public else public, "127.0.0.1", "localhost", "[::1]", *further]


def log_format() -> str:
    return _choice("AIOPS_LOG_FORMAT", "text", "json")


def log_level() -> str:
    return _choice("AIOPS_LOG_LEVEL", "warning", "debug", "info", "error", "critical").upper()


def secret_key() -> str:
    if key := os.environ.get("AIOPS_SECRET_KEY"):
        return key
    if _published().get(_OWN_KEY):
        raise SystemExit(
            "Error: `aiops up` was started with AIOPS_SECRET_KEY. Set the same key here."
        )
    path = data_dir() / "secret_key"
    try:
        if not path.exists():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with suppress(FileExistsError):
                _create_private(path, secrets.token_urlsafe(48))
        return path.read_text().strip()
    except OSError as error:
        raise SystemExit(
            f"Error: cannot keep the secret key in {path.parent}: {error.strerror}. "
            "Set AIOPS_DATA_DIR to a folder of your own, or set AIOPS_SECRET_KEY."
        ) from error


def next_key() -> str:
    """A new secret key. It is on disk before anything is encrypted with it."""
    path = data_dir() / "secret_key.next"
    with suppress(FileExistsError):
        _create_private(path, secrets.token_urlsafe(48))
    return path.read_text()


def replace_secret_key(key: str) -> None:
    """Put `key` in the data folder, in one step."""
    path = data_dir() / "secret_key.next"
    if not path.exists() or path.read_text() != key:
        path.unlink(missing_ok=True)
        _create_private(path, key)
    path.replace(data_dir() / "secret_key")


@contextmanager
def publishing(folder: Path, variables: Mapping[str, str]) -> Iterator[None]:
    """Let other commands on the data in `folder` find these servers."""
    published = {
        **variables,
        _OWN_KEY: bool(os.environ.get("AIOPS_SECRET_KEY")),
        # Without it, a command would store write credentials that the worker cannot open.
        WRITE_PUBLIC_KEY: os.environ.get(WRITE_PUBLIC_KEY, ""),
    }
    withdraw(folder)
    _create_private(folder / _PUBLISHED, json.dumps(published))
    try:
        yield
    finally:
        withdraw(folder)


def withdraw(folder: Path) -> None:
    (folder / _PUBLISHED).unlink(missing_ok=True)


def database_advice(error: Exception) -> str:
    """What to tell someone whose command could not reach the database."""
    if os.environ.get("DATABASE_URL"):
        return f"Cannot use the database that DATABASE_URL names: {error}"
    if _published():
        return f"The database of {data_dir()} does not answer. Is `aiops up` running? {error}"
    return (
        f"AIOps is not running on the data in {data_dir()}. Start `aiops up` first, set "
        "AIOPS_DATA_DIR to the folder of one that runs, or set DATABASE_URL."
    )


def _choice(name: str, default: str, *others: str) -> str:
    value = os.environ.get(name, "").strip().lower() or default
    if value not in (default, *others):
        raise SystemExit(f"Error: {name} is one of {', '.join([default, *others])}.")
    return value


def _setting(name: str, default: str) -> str:
    return os.environ.get(name) or _published().get(name) or default


def _published() -> dict[str, str]:
    try:
        return json.loads((data_dir() / _PUBLISHED).read_text())
    except OSError:
        return {}


def _create_private(path: Path, text: str) -> None:
    """The file appears whole or not at all, and of two racing writers only the first succeeds."""
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
        draft.write(text)
        draft.flush()
        os.fsync(draft.fileno())
        os.link(draft.name, path)
