"""Plays faults one after another, and scores what each installation says."""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import asdict
from datetime import UTC, datetime
from statistics import median

from bench.real.accepting import accept_suggestions
from bench.real.estate import Estate
from bench.real.hosts import SERVICES, TECHNOLOGIES
from bench.real.installation import Installation
from bench.real.site import wait_for
from bench.real.switchboard import Switchboard

REGISTERED, ALONE, SUGGESTED = "registered", "prometheus", "suggested"
# Long enough for a public rule with `for: 1m`.
ALERT_SECONDS, DIAGNOSIS_SECONDS, SETTLE_SECONDS = 90, 45, 4
MODEL_SECONDS = 3600


def run(faults, parts, rules, names, warm_up, pause, model=None):
    """Yields each fault's result. `names` are the installations to start, if any."""
    with ExitStack() as running:
        board = running.enter_context(Switchboard())
        installations = [running.enter_context(Installation(name, model)) for name in names]
        estate = running.enter_context(Estate(parts, rules, f"{board.url}/alerts"))
        board.alertmanager_host = estate.ip("mon1")
        warm = time.monotonic() + warm_up

        def configure(installation):
            pager = f"{board.url}/pages/{installation.name}"
            if installation.name == REGISTERED:
                installation.declare(estate.registry.configuration(), pager)
            else:
                installation.connect(estate.prometheus_url, board.url, pager)
                check_found(estate, installation.services())

        with ThreadPoolExecutor() as pool:
            list(pool.map(configure, installations))
        # Not in the pool: its sshd ends with the thread that starts it.
        for installation in (it for it in installations if it.name == SUGGESTED):
            accept_suggestions(estate, installation)
        time.sleep(max(0, warm - time.monotonic()))
        for fault in faults:
            yield play(fault, estate, installations, board)
            time.sleep(pause)


def check_found(estate, found):
    """Every scraped service is there, with its technology and its hosts."""
    scraped = {
        name: (TECHNOLOGIES.get(name, ""), hosts)
        for name, hosts in SERVICES.items()
        if name in estate.jobs
    }
    if wrong := {name: found.get(name) for name, its in scraped.items() if found.get(name) != its}:
        raise RuntimeError(f"aiops connect did not find these as they are: {wrong}")
    print(f"aiops connect found all {len(scraped)} scraped services.", file=sys.stderr)


def play(fault, estate, installations, board):
    began, since, delivered = time.monotonic(), datetime.now(UTC), []

    def is_news(labels):
        return any(alert["labels"] == labels for alert in estate.alerts(since))

    fault.break_(estate)
    # Only now: on a busy machine, a mere restart on the way could alert for a moment.
    board.connect([*(each.notify for each in installations), delivered.append], is_news)
    with suppress(TimeoutError):
        wait_for(lambda: delivered, "an alert", ALERT_SECONDS)
    result = {
        "fault": fault.name,
        "truth": fault.truth,
        "false_alarm": not fault.causes,
        "prometheus_can_show": fault.prometheus,
        "seconds_to_alert": round(time.monotonic() - began) if delivered else None,
    }
    if delivered:
        _wait_for_diagnoses(installations)
        time.sleep(SETTLE_SECONDS)
        _wait_for_diagnoses(installations)
    labels = [alert["labels"] for group in delivered for alert in group["alerts"]]
    result["alerts"] = sorted(set(map(describe, labels)))
    result["said"] = {each.name: _said(fault, each, board) for each in installations}
    board.disconnect()
    fault.mend(estate)
    estate.wait_until_well()
    for installation in installations:
        installation.clear()
    return result | {"seconds": round(time.monotonic() - began), "load": round(os.getloadavg()[0])}


def describe(labels):
    return f"{labels['alertname']} {labels.get('instance') or labels.get('job') or ''}".strip()


def _wait_for_diagnoses(installations):
    patient = any(installation.model for installation in installations)
    deadline = time.monotonic() + (MODEL_SECONDS if patient else DIAGNOSIS_SECONDS)
    for installation in installations:
        while not installation.has_concluded() and time.monotonic() < deadline:
            time.sleep(2 if patient else 0.5)


def _said(fault, installation, board):
    incidents = installation.report()
    score = fault.score(*(incident["diagnosis"] for incident in incidents))
    rings = sum(page["page"] for page in board.pages[installation.name])
    calls = installation.agent_calls() if installation.model else []
    tokens = sum(call["input_tokens"] + call["output_tokens"] for call in calls)
    effort = {"rounds": len(calls), "tokens": tokens}
    return asdict(score) | effort | {"rings": rings, "incidents": incidents}


def print_table(results, names):
    def line(*cells):
        print(f"{cells[0]:<42}" + "".join(f"{cell:<34}" for cell in cells[1:]), file=sys.stderr)

    line("", *names or ["alerts"])
    for result in results:
        cells = [_verdict(result, name) for name in names] or [", ".join(result["alerts"])]
        line(result["fault"], *cells if result["alerts"] else ["NO ALERT: not scored"])
    if not names:
        return
    played = [result for result in results if result["alerts"]]
    alarms = [result for result in played if result["false_alarm"]]
    faults = [result for result in played if not result["false_alarm"]]
    shown = [result for result in faults if result["prometheus_can_show"]]
    line("")
    for title, among, key in (
        ("Component right", faults, "component"),
        ("Component and mechanism right", faults, "mechanism"),
        ("  of those that Prometheus can show", shown, "mechanism"),
        ("Right and confirmed", faults, "confirmed"),
        ("False alarms with nothing wrongly blamed", alarms, "mechanism"),
        ("Wrongly confirmed", played, "wrongly_confirmed"),
        ("Rings", played, "rings"),
    ):
        counts = [sum(result["said"][name][key] for result in among) for name in names]
        word = "for" if key == "rings" else "of"
        line(title, *(f"{count} {word} {len(among)}" for count in counts))
    for name in names:
        if asked := [it["said"][name] for it in played if it["said"][name]["rounds"]]:
            line("")
            line(f"Reached the agent ({name})", len(asked))
            for title, figure in agent_figures(asked).items():
                line(f"  {title}", figure)


def agent_figures(asked):
    named = [it for it in asked if it["mechanism"]]
    return {
        "Named": f"{len(named)} of {len(asked)}",
        "Of those, confirmed": f"{sum(it['confirmed'] for it in named)} of {len(named)}",
        "Wrongly confirmed": f"{sum(it['wrongly_confirmed'] for it in asked)} of {len(asked)}",
        "Median rounds": f"{median(it['rounds'] for it in asked):g}",
        "Median tokens": f"{median(it['tokens'] for it in asked):,.0f}",
    }


def _verdict(result, name):
    said = result["said"][name]
    verdict = "right" if said["mechanism"] else "component only" if said["component"] else "missed"
    if said["wrongly_confirmed"]:
        verdict = "WRONGLY CONFIRMED"
    elif name == ALONE and not result["prometheus_can_show"] and not said["mechanism"]:
        verdict = "(not shown)"
    if said["rounds"]:
        verdict += ", confirmed" if said["confirmed"] else ""
        return f"{verdict}, {said['rounds']} rounds, {said['tokens']:,} tokens"
    return f"{verdict}, rings: {said['rings']}"
