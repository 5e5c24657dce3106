"""Plays faults one after another on one guest, and scores the cause that the look names."""

import time
from collections.abc import Generator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from bench.machine import alerting, looking
from bench.machine.alerting import Alert
from bench.machine.faults import REBOOT, Fault
from bench.machine.guest import Guest, booted
from bench.real.site import wait_for
from tests.support.prometheus import running_prometheus

WARM_UP_SECONDS, ALERT_SECONDS, SETTLE_SECONDS, QUIET_SECONDS = 30, 60, 6, 12


def run(
    faults: Sequence[Fault], packages: Path, rules: Path, folder: Path
) -> Generator[dict[str, Any], None, None]:
    with booted(packages, folder) as guest:
        jobs, watching = (
            {"node": [(guest.exporter, {"instance": "box1:9100"})]},
            alerting.rules(rules),
        )
        with running_prometheus(folder / "prometheus", jobs, watching, "2s") as url:
            time.sleep(WARM_UP_SECONDS * any(it.alert for it in faults))
            for n, fault in enumerate(faults):
                # A unit of its own has no earlier fault in its journal.
                result = _play(fault, guest, url, unit := f"cart{n}")
                yield {"fault": fault.name, "verdict": verdict(fault, result), **result}
                guest.run(f"unit={unit}; set +e; {fault.mend}; true")
                time.sleep(QUIET_SECONDS * bool(fault.alert))


def _play(fault: Fault, guest: Guest, url: str, unit: str) -> dict[str, Any]:
    began = time.time()

    def news() -> list[Alert]:
        def counts(since: float, name: str) -> bool:
            if not fault.truth:
                return name == fault.alert
            return since > began and not alerting.MUTED.fullmatch(name)

        return [it for it in alerting.firing(url) if counts(it.since, it.labels["alertname"])]

    if fault.break_ == REBOOT:
        guest.reboot()
    else:
        guest.run(f"unit={unit}; {fault.break_}")
    if not fault.alert:
        return looking.at_unit(guest, unit, now := time.time(), now + SETTLE_SECONDS)
    with suppress(TimeoutError):
        wait_for(
            lambda: any(it.labels["alertname"] == fault.alert for it in news()),
            "an alert",
            ALERT_SECONDS,
        )
    time.sleep(SETTLE_SECONDS)
    alerts, now = news(), time.time()
    return {"alerts": alerts, "now": now} | (looking.at_alerts(url, alerts, now) if alerts else {})


def verdict(fault: Fault, result: dict[str, Any]) -> str:
    if "summary" not in result:
        return "no alert"
    if fault.truth.fits(result["failure_mode"]) if fault.truth else not result["confirmed"]:
        return "right"
    return "wrongly confirmed" if result["confirmed"] else "missed"
