"""A recorded cluster, served to the product's own clients as its API server and its Prometheus."""

import gzip
import json
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import httpx2

from aiops.connectors.prometheus import Sample
from aiops.integrations.kubernetes.client import Cluster, plural


def _packed(path):
    return json.loads(gzip.decompress(path.read_bytes())) if path.exists() else {}


def _mirrored(thing):
    """The recordings have Endpoints, which a cluster copies into EndpointSlices."""
    if thing["kind"] != "Endpoints":
        return thing
    ready = [it["ip"] for each in thing.get("subsets", []) for it in each.get("addresses", [])]
    labels = {"kubernetes.io/service-name": thing["metadata"]["name"]}
    return {
        "kind": "EndpointSlice",
        "metadata": thing["metadata"] | {"labels": labels},
        "endpoints": [{"addresses": [it]} for it in ready],
    }


@dataclass
class Recorded:
    now: float
    namespace: str
    objects: list
    logs: dict
    previous_logs: dict
    units: dict

    @classmethod
    def read(cls, folder: Path):
        case = json.loads((folder / "case.json").read_text())
        probes = folder / "probes.json"
        return cls(
            datetime.fromisoformat(case["time"]).timestamp(),
            case["namespace"],
            list(map(_mirrored, _packed(folder / "objects.json.gz")["items"])),
            _packed(folder / "logs.json.gz"),
            _packed(folder / "logs-previous.json.gz"),
            json.loads(probes.read_text()).get("units", {}) if probes.exists() else {},
        )

    def cluster(self):
        transport = httpx2.MockTransport(self._answer)
        return Cluster("recorded", httpx2.Client(base_url="https://recorded", transport=transport))

    def _answer(self, request):
        *before, last = request.url.path.split("/")
        namespace = before[before.index("namespaces") + 1] if "namespaces" in before else None
        if last == "log":
            asked = request.url.params
            logs = self.previous_logs if asked.get("previous") == "true" else self.logs
            lines = logs.get(f"{namespace}/{before[-1]}/{asked['container']}")
            return httpx2.Response(200, text="\n".join(lines)) if lines else httpx2.Response(404)
        kinds = [it for it in {it["kind"] for it in self.objects} if plural(it) == last]
        items = [
            it
            for it in self.objects
            if it["kind"] in kinds and namespace in (None, it["metadata"].get("namespace"))
        ]
        return httpx2.Response(200, json={"items": items, "metadata": {}})

    def query(self, expression):
        """The units, as node_exporter's systemd collector gives them."""
        return [
            Sample({"node": node, "name": f"{unit}.service"}, float(state == "active"))
            for node, units in self.units.items()
            for unit, state in units.items()
            if expression.startswith("node_systemd_unit_state")
        ]
