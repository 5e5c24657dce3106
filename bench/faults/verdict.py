"""Holds what the sender, the services and the pager wrote down against what AIOps has stored."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import groupby, pairwise

from bench.estate import DEADLINES, ESCALATED, STEPS, Act, Page, refuses
from bench.faults.injector import Blow
from bench.faults.watched import Ring, on_call_between

# A frozen worker keeps its locks for 60 s, and a job's lease then lasts 30 s.
GRACE_SECONDS = 90
LONG_RUN = 100
_PHASES = dict.fromkeys(["detected", "triaging", "investigating", "rca_ready"], "diagnosis") | {
    "remediating": "remediation",
    "verifying": "verification",
}


@dataclass(frozen=True)
class Records:
    # From outside.
    acknowledged: dict[str, str]
    answers: dict[int, int]
    unattended: set[str]
    acts: list[Act]
    pages: list[Page]
    rings: list[Ring]
    scraped: list[str]
    blows: list[Blow]
    mishaps: list[str]
    # From AIOps.
    stalls: list[str]
    # Only alerts that are in an incident count as stored.
    stored: list[tuple[str, str]]
    steps: dict[Act, str]
    working: list[int]
    # By incident: each state that it entered, and when, in seconds.
    histories: dict[int, list[tuple[str, float]]]
    escalations: dict[int, int]
    # The service of each replica in the catalogue.
    discovered: list[str]
    overlaps: int
    # By diagnosed incident: whether a look named a cause, or None if there was no look.
    looks: dict[int, bool | None]
    endings: dict[str, int]
    audit_problems: list[str]


def violations(records):
    """For each promise, what breaks it."""
    stored, calls = Counter(records.stored), defaultdict(list)
    for act in records.acts:
        calls[act.service].append(act.operation)
    replicas = Counter(records.discovered)
    told = Counter(page.incident for page in records.pages if ESCALATED in page.news)
    return {
        "No acknowledged alert is missing": [
            f"{alert} ({status}) is stored {stored[alert, status]} times"
            for alert, status in records.acknowledged.items()
            if stored[alert, status] != 1
        ],
        "No step ran twice": [
            f"{service} got {', '.join(got)}"
            for service, got in calls.items()
            if got != STEPS[: len(got)]
        ],
        "What is recorded of each step is true": _untrue_steps(records),
        "No incident is stuck": [f"#{incident} is still working" for incident in records.working]
        + [f"{service} was neither fixed nor escalated" for service in sorted(records.unattended)],
        "No incident stayed past its deadline": [
            f"#{incident} left {phase} {seconds:.0f} s late"
            for seconds, incident, phase in overruns(records)
            if seconds > GRACE_SECONDS
        ],
        "No queue stood still": records.stalls,
        "Every escalation was delivered": [
            f"#{incident} escalated {times} times, and paged {told[incident]}"
            for incident, times in records.escalations.items()
            if told[incident] < times
        ],
        "Whoever was on call was rung": _missed_people(records),
        "Every diagnosis had a look": [
            f"#{incident} had none" for incident, found in records.looks.items() if found is None
        ],
        "Each scraped service was discovered once": [
            f"{service} has {replicas[service]} replicas"
            for service in {*records.scraped, *replicas}
            if replicas[service] != 1
        ],
        "The audit log verifies": records.audit_problems,
        "Each part ended when asked, and only then": records.mishaps,
        "The run was not vacuous": [f"no {what}" for what, n in exposure(records).items() if not n],
    }


def exposure(records):
    """How much there was to get wrong."""

    def hit(role, kind=None):
        blows = [b for b in records.blows if b.role == role and kind in (None, b.kind)]
        return sum(len(blow.interrupted) for blow in blows)

    # Which worker a wake-up reaches is chance, so a short run may have none.
    overlaps = records.overlaps or len(records.blows) >= LONG_RUN
    return ({"partitions triaged beside another": records.overlaps} if overlaps else {}) | {
        "alerts acknowledged": len(records.acknowledged),
        "requests refused or unanswered": sum(n for s, n in records.answers.items() if s != 202),
        "steps run": len(records.acts),
        "steps whose worker was killed": hit("remediation", "kill"),
        "steps whose worker was paused": hit("remediation", "pause"),
        "steps whose worker was asked to stop": hit("remediation", "restart"),
        "steps whose database was hit": hit("postgres"),
        "fixes verified": records.endings.get("verify_passed", 0),
        "escalations": sum(records.escalations.values()),
        "pages received": len(records.pages),
        "people rung": len({ring.person for ring in records.rings}),
        "causes found by the look": sum(map(bool, records.looks.values())),
        "services discovered": len(records.discovered),
    }


def overruns(records):
    """By how many seconds which incident outlasted the deadline of which phase."""
    found = []
    for incident, history in records.histories.items():
        phases = groupby(history, lambda entry: _PHASES.get(entry[0]))
        starts = [(phase, next(entries)[1]) for phase, entries in phases]
        for (phase, began), (_, ended) in pairwise(starts):
            if phase and (seconds := ended - began - DEADLINES[phase]) > 0:
                found.append((seconds, incident, phase))
    return found


def _missed_people(records):
    rung = {ring.incident for ring in records.rings}
    return [f"#{it} escalated, and rang nobody" for it in records.escalations if it not in rung] + [
        f"#{ring.incident} rang {ring.person}, who had not been on call since it opened"
        for ring in records.rings
        if ring.person not in on_call_between(records.histories[ring.incident][0][1], ring.at)
    ]


def _untrue_steps(records):
    happened, untrue = set(records.acts), []
    endangered = {act for blow in records.blows for act in blow.endangered}
    for act in happened | records.steps.keys():
        state = records.steps.get(act, "not started")
        if act not in happened:
            truth, allowed = "never ran", {"failed", "unknown"}
        else:
            truth, allowed = ("was refused", {"failed"}) if refuses(act) else ("ran", {"done"})
        if act in endangered:
            allowed.add("unknown")
        if state not in allowed:
            untrue.append(f"{act.operation} of {act.service} {truth}, and is {state}")
    return untrue
