"""Starts the programs of one case, and knows how to break them."""

import os
import signal
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import yaml

from bench.instrumented.cases import CASES, LIBRARIES, Case
from tests.support.servers import free_port, running, system_program

NAMES = ["www.shop.test", "api.shop.test", "mail.shop.test"]
# The prober sees a resolv.conf of its own, and the machine's stays as it is.
OWN_RESOLVER = [
    "unshare",
    "-m",
    "sh",
    "-c",
    'mount --bind resolv.conf /etc/resolv.conf && exec "$@"',
]


@dataclass(frozen=True)
class Service:
    # As `running_prometheus` takes them.
    targets: list[tuple[str, dict[str, str]]]
    break_it: Callable[[], object]
    # Of a service that takes requests.
    port: int | None = None
    log: Path | None = None


def start(case: Case, folder: Path, libraries: Path, stack: ExitStack) -> Service:
    folder.mkdir()
    library = LIBRARIES[case.library]
    if not library.runtime:
        return _probed(case, folder, stack)
    port = free_port()
    scraped = free_port() if library.metrics_apart else port
    (folder / "fault").touch()
    env = os.environ | library.env | {"PORT": str(port), "METRICS_PORT": str(scraped), "TZ": "UTC"}
    env.pop("DJANGO_SETTINGS_MODULE", None)
    argv, log = [*library.runtime(libraries), *library.arguments], folder / "log"
    process = stack.enter_context(running(argv, log, port, cwd=folder, env=env))
    # A JVM with a full heap cannot act on a gentler signal.
    stack.callback(process.kill)
    targets: list[tuple[str, dict[str, str]]] = [(f"127.0.0.1:{scraped}", {})]
    return Service(targets, lambda: (folder / "fault").write_text(case.fault), port, log)


def _probed(case: Case, folder: Path, stack: ExitStack) -> Service:
    """A blackbox exporter that asks dnsmasq for a name, or fetches pages by names that it gives."""
    by_http, port = case.library == "http-probe", free_port()
    address, dns_port = f"127.53.0.{CASES.index(case) + 1}", 53 if by_http else free_port()
    hosts = folder / "hosts"
    hosts.write_text(f"127.0.0.1 {' '.join(NAMES)}\n")
    argv = [
        system_program("dnsmasq", package="dnsmasq-base"),
        *("--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts", "--local=/test/"),
        *("--bind-interfaces", f"--listen-address={address}", f"--port={dns_port}"),
        f"--addn-hosts={hosts}",
    ]
    resolver = stack.enter_context(running(argv, folder / "dnsmasq.log"))
    stack.callback(resolver.kill)

    ip4 = {"preferred_ip_protocol": "ip4"}
    modules = {
        "dns": {"prober": "dns", "dns": ip4 | {"query_name": NAMES[0], "query_type": "A"}},
        "http": {"prober": "http", "http": ip4},
    }
    (folder / "blackbox.yml").write_text(yaml.safe_dump({"modules": modules}))
    (folder / "resolv.conf").write_text(f"nameserver {address}\n")
    argv = [
        *([*OWN_RESOLVER, "sh"] if by_http else []),
        system_program("prometheus-blackbox-exporter", package="prometheus-blackbox-exporter"),
        *("--config.file=blackbox.yml", f"--web.listen-address=127.0.0.1:{port}"),
    ]
    stack.enter_context(running(argv, folder / "blackbox.log", port, cwd=folder))

    def break_it() -> None:
        hosts.write_text(f"127.0.0.1 {' '.join(NAMES[1:])}\n")
        signals = {"name": signal.SIGHUP, "stopped": signal.SIGKILL, "frozen": signal.SIGSTOP}
        resolver.send_signal(signals[case.fault])

    # The exporter's own front page serves as the site.
    probed = [f"http://{it}:{port}/" for it in NAMES] if by_http else [f"{address}:{dns_port}"]
    asked = {"__metrics_path__": "/probe", "__param_module": "http" if by_http else "dns"}
    return Service(
        [(f"127.0.0.1:{port}", asked | {"__param_target": it, "instance": it}) for it in probed],
        break_it,
    )
