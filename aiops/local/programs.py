"""Installs servers from conda-forge into a cache that all installations of one user share."""

import asyncio
import fcntl
import hashlib
import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

import platformdirs

from aiops.core.errors import RefusedError


def cache_dir() -> Path:
    # Root runs PostgreSQL under another account, which cannot enter root's home.
    folders = platformdirs.PlatformDirs("aiops", use_site_for_root=True)
    return Path(os.environ.get("AIOPS_CACHE_DIR") or folders.user_cache_dir).absolute()


def install(name: str, specs: Sequence[str]) -> Path:
    """The prefix that holds the packages `specs`; its programs are in `bin/`."""
    digest = hashlib.sha256(repr(sorted(specs)).encode()).hexdigest()[:8]
    prefix = cache_dir() / f"{name}-{digest}"
    # A prefix cannot be moved, so it is built in place and marked last.
    complete = prefix / ".complete"
    if complete.exists():
        return prefix
    umask = os.umask(0o022)
    try:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with (prefix.parent / f"{prefix.name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not complete.exists():
                shutil.rmtree(prefix, ignore_errors=True)
                asyncio.run(_download(specs, prefix))
                complete.touch()
    except OSError as error:
        raise RefusedError(
            f"Cannot install {name}: {error}. Set AIOPS_CACHE_DIR to a folder that you can write."
        ) from error
    finally:
        os.umask(umask)
    return prefix


async def _download(specs: Sequence[str], prefix: Path) -> None:
    import rattler
    from rattler.exceptions import GatewayError, InstallerError, SolverError

    channel = os.environ.get("AIOPS_CONDA_CHANNEL", "conda-forge")
    wanted = ", ".join(specs)
    print(f"Looking for {wanted} (first use only) ...", file=sys.stderr)
    try:
        records = await rattler.solve(
            [channel],
            specs,
            gateway=rattler.Gateway(cache_dir=prefix.parent / "repodata"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        megabytes = sum(record.size or 0 for record in records) / 1e6
        print(f"Downloading {len(records)} packages, {megabytes:.0f} MB ...", file=sys.stderr)
        await rattler.install(
            records,
            prefix,
            cache_dir=prefix.parent / "packages",
            show_progress=sys.stderr.isatty(),
            execute_link_scripts=False,
        )
    except (GatewayError, InstallerError, SolverError) as error:
        raise RefusedError(
            f"Cannot install {wanted}: {error}\nCheck the network, name a mirror of conda-forge in "
            "AIOPS_CONDA_CHANNEL, or use servers of your own through DATABASE_URL and REDIS_URL."
        ) from error


def prometheus() -> Path:
    return install("prometheus", ["prometheus"]) / "bin" / "prometheus"


def postgres_folder(major: int = 18) -> Path:
    # A data folder is tied to its major version.
    return install("postgresql", [f"postgresql={major}", "pgvector"]) / "bin"


def valkey() -> Path:
    return install("valkey", ["valkey-server"]) / "bin" / "valkey-server"
