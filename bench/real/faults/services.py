"""The Flask services, their hosts, and the outside service."""

import socket
from contextlib import suppress
from itertools import count

from bench.real.fault import fault
from bench.real.mechanisms import (
    BAD_CREDENTIALS,
    DISK_FULL,
    FROZEN,
    RELEASE,
    SLOW,
    STOPPED,
)
from bench.real.scoring import Cause, Mechanism

BEHAVIOUR = "pay1/behaviour.json"
CHECKOUT = '    customer = order["customer"]\n'


@fault("shop", STOPPED, replica="app1", needs=["nginx"])
def app_crashed(estate):
    """shop on app1 was killed."""
    with estate.killed("shop-app1"):
        yield


@fault("shop", DISK_FULL, replica="app1", needs=["disks"])
def disk_full(estate):
    """The data disk of app1 is full."""
    archive = estate.fill("app1/data/export-2026.csv.gz")
    yield
    archive.unlink()


@fault("shop", Mechanism(RELEASE, never="memory|leak"))
def bad_deploy(estate):
    """The new release of shop raises a KeyError at checkout."""
    with estate.released("shop", CHECKOUT, '    customer = order["customer_id"]\n'):
        yield


@fault(
    "shop",
    Mechanism(r"memory|\brss\b", r"leak|grow|grew|climb|ris(e|ing)|rose|increas"),
    harmless=(Cause("shop", Mechanism(RELEASE)),),
)
def memory_leak(estate):
    """shop leaks memory since its last release."""
    leak = '    app.config.setdefault("INVOICES", []).append(b"%PDF" * 3_000_000)\n'
    with estate.released("shop", CHECKOUT, CHECKOUT + leak):
        yield


@fault("shop", FROZEN, replica="app2", needs=["nginx", "hosts"])
def replica_frozen(estate):
    """shop on app2 is frozen."""
    with estate.frozen("shop-app2"):
        yield


@fault(
    "shop",
    Mechanism(r"open files|descriptor|\bfds?\b|emfile|nofile"),
    replica="app2",
    harmless=(Cause("shop", Mechanism(RELEASE), "app2"),),
)
def replica_leaks_files(estate):
    """shop on app2 has run out of file descriptors."""
    leak = (
        '    labels = app.config.setdefault("LABELS", [])\n'
        '    labels += [Path("shop.json").open("rb") for _ in range(250)]\n'
    )
    with estate.released("shop", CHECKOUT, CHECKOUT + leak, hosts=["app2"]):
        yield


@fault(
    "shop",
    Mechanism(r"config|setting|wrong|6380"),
    replica="app1",
    needs=["sessions"],
    prometheus=False,
)
def replica_misconfigured(estate):
    """shop on app1 is configured with a wrong port for Redis, 6380."""
    with estate.edited("app1/shop.json", ":6379", ":6380", lambda: estate.roll("shop", "app1")):
        yield


@fault(
    "stock",
    Mechanism(rf"import|module|{RELEASE}"),
    replica="api2",
    needs=["gateway"],
    prometheus=False,
)
def replica_cannot_boot(estate):
    """stock on api2 cannot start: its new release imports a module that is not installed."""
    with estate.released("stock", "import pika\n", "import pika\nimport barcodes\n", ["api2"]):
        yield


@fault(
    "stock",
    Mechanism(r"in use|eaddrinuse|port.*(taken|held|occupied)|(cannot|could not) bind"),
    replica="api1",
    needs=["gateway"],
    prometheus=False,
)
def replica_port_taken(estate):
    """stock on api1 cannot start: its address is in use."""
    estate.stop("stock-api1")
    with socket.create_server((estate.ip("api1"), 8000), backlog=1):
        estate.start("stock-api1", wait=False)
        yield
    estate.restart("stock-api1")


@fault("stock", Mechanism(RELEASE), replica="api1", needs=["gateway"])
def replica_slow_release(estate):
    """A new release of stock, which only api1 has yet, is slow."""
    line = "    wanted = request.get_json()\n"
    wait = "    import time\n\n    time.sleep(1.8)\n"
    with estate.released("stock", line, line + wait, hosts=["api1"]):
        yield


@fault("shop", Mechanism(r"inode"), replica="app2", needs=["disks"])
def inodes_exhausted(estate):
    """The data disk of app2 has no free inodes."""
    folder = estate.disk("app2/data") / "thumbnails"
    folder.mkdir()
    with suppress(OSError):
        for number in count():
            (folder / f"{number}.tmp").touch()
    yield
    for file in folder.iterdir():
        file.unlink()
    folder.rmdir()


@fault("shop", Mechanism(r"permission|eacces|not (allowed|writable)"), prometheus=False)
def folder_not_writable(estate):
    """shop has lost its permission to write receipts."""
    folders = [estate.root / host / "data/receipts" for host in ("app1", "app2")]
    for folder in folders:
        folder.chmod(0o555)
    yield
    for folder in folders:
        folder.chmod(0o755)


@fault("payments", Mechanism(r"\b503\b|5xx|unavailable|server error"))
def payments_unavailable(estate):
    """The payment service answers 503."""
    with estate.edited(BEHAVIOUR, '200, "charges": 201', '503, "charges": 503'):
        yield


@fault("payments", SLOW)
def payments_slow(estate):
    """The payment service is slow, and calls to it time out."""
    with estate.edited(BEHAVIOUR, '"delay": 0', '"delay": 3'):
        yield


@fault("payments", BAD_CREDENTIALS, alias="shop", prometheus=False)
def payments_key_revoked(estate):
    """The payment service answers shop's key with 401."""
    with estate.edited(BEHAVIOUR, '"charges": 201', '"charges": 401'):
        yield
