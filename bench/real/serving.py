"""Keeps an estate up, so that faults can be played on it from another terminal."""

import json
import socket
import time
import traceback
from contextlib import suppress
from datetime import UTC, datetime

import yaml

from bench.real.estate import Estate
from bench.real.run import ALERT_SECONDS, SETTLE_SECONDS, describe
from bench.real.site import wait_for

DONE = "Done."


def serve(folder, faults, parts, rules):
    folder.mkdir(parents=True, exist_ok=True)
    with Estate(parts, rules) as estate, socket.socket(socket.AF_UNIX) as server:
        control = estate.root / "control.sock"
        server.bind(str(control))
        control.chmod(0o600)
        server.listen()
        (folder / "registered.yaml").write_text(yaml.safe_dump(estate.registry.configuration()))
        addresses = {
            "prometheus": estate.prometheus_url,
            "alertmanager": f"http://{estate.at('mon1', 9093)}",
            "root": str(estate.root),
            "supervisor": str(estate.socket),
            "control": str(control),
            "entrances": estate.entrances,
            "addresses": dict(sorted(estate.addresses.items())),
        }
        (folder / "addresses.json").write_text(json.dumps(addresses, indent=2))
        estate.cleanup.callback((folder / "addresses.json").unlink, missing_ok=True)
        print(f"The estate is up; Prometheus is at {estate.prometheus_url}.", flush=True)
        while True:
            client, _ = server.accept()
            with suppress(ConnectionError), client:
                verb, name = json.loads(client.makefile().readline())
                for line in _obey(verb, faults.get(name), estate):
                    client.sendall(f"{line}\n".encode())


def _obey(verb, fault, estate):
    if not fault:
        yield "The estate knows no such fault. Pass --faults when you start it."
        return
    try:
        yield from _break(fault, estate) if verb == "break" else _mend(fault, estate)
    except Exception:  # noqa: BLE001 - a fault that does not work must not take the estate down
        yield traceback.format_exc()
    else:
        yield DONE


def _break(fault, estate):
    since = datetime.now(UTC)
    fault.break_(estate)
    yield fault.truth
    yield from map(str, fault.causes)
    yield f"Prometheus alone {'can' if fault.prometheus else 'cannot'} show it."
    wait_for(lambda: estate.alerts(since), "an alert", ALERT_SECONDS)
    time.sleep(SETTLE_SECONDS)
    for alert in estate.alerts(since):
        yield f"{describe(alert['labels'])}: {json.dumps(alert)}"


def _mend(fault, estate):
    fault.mend(estate)
    if not estate.broken:
        estate.wait_until_well()
        yield "The estate is well."


def ask(folder, verb, name):
    """Prints the served estate's answer, and returns whether it did as asked."""
    line = ""
    with socket.socket(socket.AF_UNIX) as client:
        try:
            client.connect(json.loads((folder / "addresses.json").read_text())["control"])
        except OSError:
            raise SystemExit(f"No estate is served from {folder}.") from None
        client.sendall(f"{json.dumps([verb, name])}\n".encode())
        for line in client.makefile():
            print(line, end="", flush=True)
    return line.strip() == DONE
