"""What `aiops demo --check` plays. Each is judged by the API and by the shop itself."""

import os
import time
from collections.abc import Callable
from datetime import UTC, datetime

from aiops.demo.installation import Demo
from aiops.demo.responder import Incident, Responder, api_client, expect, wait_for
from aiops.demo.shop.faults import FAULTS
from aiops.demo.shop.service import VOLUME_QUOTA, volume_used

# The ranker compares with what was normal before the fault.
CALM_SECONDS = 30
AGENT_SECONDS = 420
RELAPSE_SECONDS = 3
UNKNOWN_ALERT = "StaleSuggestions"
COMMAND_GATE, METRIC_GATE = 1, 3


def service_down(demo: Demo, responder: Responder) -> None:
    before = _state(demo, "storefront")["pid"]
    demo.shop.cause(FAULTS["service-down"])
    _expect_fixed(responder.see_through(approving=True), "restart_service")
    expect(responder.approvals == 1, f"The fix took {responder.approvals} approvals, not one.")
    expect(_state(demo, "storefront")["pid"] != before, "The storefront is the same process.")
    _expect_customers_served(demo)


def disk_full(demo: Demo, responder: Responder) -> None:
    demo.shop.cause(FAULTS["disk-full"])
    _expect_fixed(responder.see_through(approving=True), "clean_disk")
    expect(responder.approvals == 1, f"The fix took {responder.approvals} approvals, not one.")
    expect(volume_used(demo.shop.volume) < VOLUME_QUOTA / 2, "The volume is still full.")
    expect((demo.shop.volume / "prices.json").exists(), "A file that is no log was deleted.")
    _expect_customers_served(demo)


def cache_full(demo: Demo, responder: Responder) -> None:
    before = demo.shop.carts.memory()
    demo.panel.pages.clear()
    demo.shop.cause(FAULTS["cache-full"])
    incident = responder.see_through(approving=True)
    _expect_fixed(incident, "raise_redis_limit")
    expect(responder.approvals == 1, f"The fix took {responder.approvals} approvals, not one.")
    alerts = {(alert["name"], alert["service"]) for alert in responder.alerts()}
    expect(alerts == {("HighErrorRate", "storefront")}, f"The alerts were {sorted(alerts)}.")
    cause = incident["diagnosis"]["component"], incident["diagnosis"]["failure_mode"]
    expect(cause == ("carts", "memory limit reached"), f"The cause that was found is {cause}.")
    after = demo.shop.carts.memory()
    expect(
        before and after and before.limit < after.used < after.limit,
        f"The Valkey should keep its carts under a higher limit, but has {after}.",
    )
    _expect_one_ring(demo, responder, incident)
    _expect_customers_served(demo)


def unattended(demo: Demo, responder: Responder) -> None:
    before = _state(demo, "recommendations")["pid"]
    demo.shop.cause(FAULTS["unattended"])
    incident = responder.see_through(approving=False)
    _expect_fixed(incident, "restart_service")
    expect(incident["plan"]["execution"]["unattended"], "The fix is not recorded as unattended.")
    after = _state(demo, "recommendations")
    expect(after["pid"] != before and not after["faults"], "The leaking process still runs.")


def provider_outage(demo: Demo, responder: Responder) -> None:
    demo.shop.cause(FAULTS["provider-outage"])
    _expect_fixed(responder.see_through(approving=True), "run_script")
    _expect_providers(demo, "primary", "backup")
    _expect_customers_served(demo)


def wrong_fix(demo: Demo, responder: Responder) -> None:
    demo.shop.cause(FAULTS["wrong-fix"])
    incident = responder.see_through(approving=True)
    _expect_escalated(demo, responder, incident, ringing=True)
    execution = (incident["plan"] or {}).get("execution") or {}
    verdicts = {gate["gate"]: gate["verdict"] for gate in execution.get("gates", [])}
    expect(
        (verdicts.get(COMMAND_GATE), verdicts.get(METRIC_GATE)) == ("passed", "failed"),
        f"The command should succeed and the metric not recover, but the gates say {verdicts}.",
    )
    expect(execution["state"] == "undone", f"The fix is {execution['state']}, not undone.")
    _expect_providers(demo, "primary", "backup", "primary")


def relapse(demo: Demo, responder: Responder) -> None:
    for relapses in range(4):
        demo.shop.cause(FAULTS["relapse"])
        incident = responder.see_through(approving=True, relapses=relapses)
        _expect_fixed(incident, "restart_service")
        _state(demo, "recommendations")
        _wait_until_calm(responder)
    demo.shop.cause(FAULTS["relapse"])
    incident = responder.see_through(approving=False, relapses=4)
    _expect_escalated(demo, responder, incident, ringing=True)
    _expect_one_incident(responder)
    expect(demo.shop.state("recommendations") is None, "It was restarted a fifth time.")


def cascade(demo: Demo, responder: Responder) -> None:
    chain = {"storefront", "checkout", "payments"}
    demo.panel.pages.clear()
    demo.shop.cause(FAULTS["cascade"])
    wait_for(
        lambda: {each["service"] for each in responder.alerts() if each["incident"]} >= chain,
        "alerts on three services",
    )
    incident = responder.see_through(approving=False, seconds=_patience())
    _expect_one_incident(responder)
    _expect_first([candidate["name"] for candidate in incident["candidates"]], "candidate")
    _expect_escalated(demo, responder, incident)
    if not _has_model():
        _expect_one_ring(demo, responder, incident)
        _expect_first([incident["diagnosis"]["component"]], "cause")
    expect(demo.shop.visit() == 502, "The shop no longer fails, though nobody mended it.")


def slow_dependency(demo: Demo, responder: Responder) -> None:
    time.sleep(max(demo.shop.calm_since + CALM_SECONDS - time.monotonic(), 0))
    demo.shop.cause(FAULTS["slow-dependency"])
    incident = responder.see_through(approving=False, seconds=_patience())
    _expect_escalated(demo, responder, incident)
    expect(incident["tier"] == 3, f"It was investigated at tier {incident['tier']}, not 3.")
    expect(
        bool(incident["model_calls"]) == _has_model(),
        f"A model is {'' if _has_model() else 'not '}configured, "
        f"and there were {incident['model_calls']} model calls.",
    )
    suspects = sorted(incident["suspects"], key=lambda suspect: suspect["rank"])
    _expect_first([suspect["component"] for suspect in suspects], "suspect")
    evidence = responder.get(f"incidents/{incident['id']}/evidence")["results"]
    shapes = [each["shape"] for each in evidence if each["id"] == suspects[0]["evidence"]]
    expect(shapes == ["chart"], "The first suspect has no chart.")


def seen_before(demo: Demo, responder: Responder) -> None:
    first = _solve_by_hand(demo, responder)
    again = _meet_again(demo, responder, tier=2)
    reference = again["diagnosis"]["reference"]
    expect(reference == f"incident #{first['id']}", f"Its cause came from {reference}.")


def flywheel(demo: Demo, responder: Responder) -> None:
    first = _solve_by_hand(demo, responder)
    (draft,) = wait_for(
        lambda: responder.get("runbook-versions", incident=first["id"], status="draft")["results"],
        "a draft of a runbook",
    )
    backtest = responder.get(f"runbook-versions/{draft['id']}/backtest")
    verdicts = {case["trial"]["incident"]: case["verdict"] for case in backtest["cases"]}
    expect(verdicts.get(first["id"]) == "agrees", f"The draft's backtest says {verdicts}.")
    # The responder counts as the draft's author, who may not approve it.
    token = demo.aiops("token", "add", "demo-reviewer", "--role", "approver")
    with api_client(demo.stack.url, token) as client:
        reviewer = Responder(client, say=lambda _: None)
        reviewer.post(f"runbook-versions/{draft['id']}/approve", note="Its backtest agrees.")
    again = _meet_again(demo, responder, tier=1)
    reference = again["diagnosis"]["reference"]
    expect(draft["runbook"] in reference, f"Its cause came from {reference}, not from the draft.")


def _solve_by_hand(demo: Demo, responder: Responder) -> Incident:
    """A fault that nothing knows escalates, and the responder teaches its cause and its fix."""
    settings = demo.shop.folder / "relapse.yaml"
    settings.write_text(f"settings: {{lifecycle: {{pullback_window: {RELAPSE_SECONDS}s}}}}")
    responder.begin_shift(UNKNOWN_ALERT)
    demo.shop.cause(FAULTS["seen-before"])
    demo.aiops("apply", str(settings))
    incident = responder.see_through(approving=False, seconds=_patience())
    _expect_escalated(demo, responder, incident)
    path = f"incidents/{incident['id']}"
    for probe, args, value, meaning in (
        ("promql", {"query": 'indexer_alive{service="recommendations"}'}, 0, "The indexer is dead"),
        ("process_status", {}, True, "The process runs"),
    ):
        evidence = responder.post(f"{path}/run-probe", probe=probe, args=args)
        responder.post(f"{path}/pin-check", evidence=evidence["id"], value=value, meaning=meaning)
    responder.post(
        f"{path}/diagnose",
        summary="The indexer's thread of recommendations has died.",
        failure_mode="dead indexer",
        steps=[{"action": "restart_service"}],
    )
    incident = responder.see_through(approving=True)
    _expect_fixed(incident, "restart_service", tier=None)
    responder.post(f"{path}/confirm-cause", diagnosis=incident["diagnosis"]["id"])

    def is_learnt() -> bool:
        return bool(responder.get(f"{path}/reports")["results"]) and bool(
            responder.get(f"{path}/report")["content"]["knowledge"]["proven"]
        )

    wait_for(is_learnt, "the report to say that the incident was learnt from")
    return incident


def _meet_again(demo: Demo, responder: Responder, tier: int) -> Incident:
    """The fault returns after the relapse window, and so as a new incident."""
    first, before = responder.look(), _state(demo, "recommendations")["pid"]
    _wait_until_calm(responder)
    # A slow restart sets off an alert of its own, whose incident the fault would join.
    responder.close_all()
    age = datetime.now(UTC) - datetime.fromisoformat(first["resolved_at"])
    time.sleep(max(RELAPSE_SECONDS - age.total_seconds(), 0))
    responder.begin_shift(UNKNOWN_ALERT)
    demo.shop.cause(FAULTS["seen-before"])
    incident = responder.see_through(approving=True)
    expect(incident["id"] != first["id"], "The old incident was reopened.")
    _expect_fixed(incident, "restart_service", tier)
    after = _state(demo, "recommendations")
    expect(after["pid"] != before and not after["faults"], "The indexer is still dead.")
    return incident


SCENARIOS: dict[str, Callable[[Demo, Responder], None]] = {
    "service-down": service_down,
    "disk-full": disk_full,
    "cache-full": cache_full,
    "unattended": unattended,
    "provider-outage": provider_outage,
    "wrong-fix": wrong_fix,
    "relapse": relapse,
    "cascade": cascade,
    "slow-dependency": slow_dependency,
    "seen-before": seen_before,
    "flywheel": flywheel,
}


def _has_model() -> bool:
    return bool(os.environ.get("AIOPS_LLM_MODEL"))


def _patience() -> float:
    return AGENT_SECONDS if _has_model() else 0


def _state(demo: Demo, service: str) -> dict[str, object]:
    state = demo.shop.state(service)
    expect(state, f"{service} is down.")
    return state or {}


def _wait_until_calm(responder: Responder) -> None:
    wait_for(
        lambda: all(alert["status"] != "firing" for alert in responder.alerts()),
        "Prometheus to resolve the alert",
    )


def _expect_status(incident: Incident, status: str) -> None:
    expect(
        incident["status"] == status,
        f"The incident is {incident['status']}, not {status}: {incident['status_reason']}",
    )


def _expect_fixed(incident: Incident, action: str, tier: int | None = 1) -> None:
    """Without a `tier`, a person found the cause."""
    _expect_status(incident, "resolved")
    plan = incident["plan"] or {}
    verified = (plan.get("execution") or {}).get("state") == "verified"
    expect(verified, f"It was resolved without a verified fix: {incident['status_reason']}")
    actions = [step["action"] for step in plan["steps"]]
    expect(actions == [action], f"The plan was {actions}, not {action}.")
    if tier:
        expect(incident["tier"] == tier, f"Its tier is {incident['tier']}, not {tier}.")
        expect(not incident["model_calls"], f"It took {incident['model_calls']} model calls.")


def _expect_escalated(
    demo: Demo, responder: Responder, incident: Incident, *, ringing: bool = False
) -> None:
    """A pager that has rung is only updated, unless the news is bad enough for `ringing`."""
    _expect_status(incident, "escalated")

    def is_told() -> bool:
        return any(
            page["incident"]["status"].startswith("Escalated") and (page["page"] or not ringing)
            for page in demo.panel.pages_about(incident["id"])
        )

    wait_for(is_told, "a page about the escalation")
    wait_for(lambda: _rings(demo, responder, incident), "the pager to ring")


def _rings(demo: Demo, responder: Responder, incident: Incident) -> int:
    """The ring may have been for an incident that this one has since taken in."""
    merged = responder.get("incidents", merged=True)["results"]
    parts = [incident, *(each for each in merged if each["merged_into"] == incident["id"])]
    return sum(page["page"] for part in parts for page in demo.panel.pages_about(part["id"]))


def _expect_one_ring(demo: Demo, responder: Responder, incident: Incident) -> None:
    rings = _rings(demo, responder, incident)
    expect(rings == 1, f"The pager rang {rings} times, not once.")


def _expect_one_incident(responder: Responder) -> None:
    count = len(responder.incident_ids())
    expect(count == 1, f"The alerts made {count} incidents, not one.")


def _expect_first(names: list[str], what: str) -> None:
    expect(names[:1] == ["payments"], f"The first {what} should be payments; they are {names}.")


def _expect_providers(demo: Demo, *expected: str) -> None:
    used = _state(demo, "payments")["providers"]
    expect(used == list(expected), f"payments has used the providers {used}, not {expected}.")


def _expect_customers_served(demo: Demo) -> None:
    status = demo.shop.visit()
    expect(status == 200, f"A customer gets {status or 'no answer'}.")
