"""Where an installation keeps its data, and how its processes find the servers."""

import os
import secrets
from pathlib import Path

import platformdirs


def data_dir() -> Path:
    return Path(os.environ.get("AIOPS_DATA_DIR") or platformdirs.user_data_dir("aiops")).absolute()


def secret_key() -> str:
    if key := os.environ.get("AIOPS_SECRET_KEY"):
        return key
    path = data_dir() / "secret_key"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600)
        path.write_text(secrets.token_urlsafe(48))
    return path.read_text()


def database_url() -> str:
    return os.environ.get("DATABASE_URL", "postgresql:///aiops")


def broker_url() -> str:
    return os.environ.get("REDIS_URL", "memory://")
