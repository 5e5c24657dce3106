"""AIOps beside the demo shop, which it is told about only as any user would tell it."""

import json
import secrets
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from aiops.core.errors import RefusedError
from aiops.demo.shop import provider
from aiops.demo.shop.panel import Panel, serving_panel
from aiops.demo.shop.servers import SOURCE, Shop, running_shop
from aiops.demo.shop.service import SERVICES, VOLUME_QUOTA
from aiops.local.ports import LOOPBACK, fetch, free_ports
from aiops.local.stack import Stack, running_stack, sole_use


@dataclass(frozen=True)
class Demo:
    stack: Stack
    shop: Shop
    panel: Panel

    def aiops(self, *arguments: str) -> str:
        """Run a command, and return its last line."""
        done = self.stack.run("aiops", *arguments, capture_output=True)
        if done.returncode:
            raise RefusedError(f"`aiops {' '.join(arguments)}` failed:\n{done.stdout}{done.stderr}")
        return done.stdout.strip().rpartition("\n")[2]


def suits_a_demo(folder: Path) -> bool:
    """The demo's settings must never reach the data of a real installation."""
    return (folder / "shop").is_dir() or not (folder / "run").exists()


@contextmanager
def running_demo(folder: Path, port: int | None = None) -> Iterator[Demo]:
    spare, *others = free_ports(len(SERVICES) + 2)
    ports = dict(zip([*SERVICES, "prometheus"], others, strict=True))
    port = port or spare
    with ExitStack() as held:
        held.enter_context(sole_use(folder / "shop"))
        # The shop opens first, so that Prometheus has seen it healthy by the time AIOps is up.
        shop = held.enter_context(running_shop(folder / "shop", ports, port))
        stack = held.enter_context(running_stack(folder, LOOPBACK, port, given={}))
        demo = Demo(stack, shop, held.enter_context(serving_panel(shop, stack.url)))
        _introduce(demo)
        shop.supervisor.wait_for("prometheus", lambda: _is_watching(ports["prometheus"]))
        yield demo


def _introduce(demo: Demo) -> None:
    shop = demo.shop
    facts = {
        "CARTS_SOCKET": shop.carts.socket,
        "PAGER_URL": f"{demo.panel.url}/pager",
        "PAGER_SECRET": secrets.token_urlsafe(),
        "PAYMENTS_PORT": shop.ports["payments"],
        "PROMETHEUS_URL": f"http://{LOOPBACK}:{shop.ports['prometheus']}",
        "PROVIDER_TOOL": provider.__file__,
        "PYTHON": sys.executable,
        "QUOTA": VOLUME_QUOTA,
        "SHOP": shop.folder,
        "SOCKET": shop.supervisor.socket,
        "STOREFRONT_URL": f"http://{LOOPBACK}:{shop.ports['storefront']}",
    }
    text = (Path(__file__).parent / "shop" / "aiops.yaml").read_text()
    for name, value in facts.items():
        text = text.replace(f"<{name}>", json.dumps(str(value), ensure_ascii=False)[1:-1])
    (shop.folder / "aiops.yaml").write_text(text)
    demo.aiops("apply", str(shop.folder / "aiops.yaml"))
    shop.token_file.write_text(demo.aiops("source", "rotate", SOURCE))


def _is_watching(prometheus_port: int) -> bool:
    status, body = fetch(prometheus_port, "/api/v1/query?query=up==1")
    return status == 200 and len(json.loads(body)["data"]["result"]) == len(SERVICES)
