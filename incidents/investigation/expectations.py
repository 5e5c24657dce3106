"""Turns what a model expects into a check, unless a healthy component would pass it too."""

from datetime import datetime
from typing import Any

from django.utils.translation import gettext as _
from pydantic import ValidationError

from aiops.core.errors import RefusedError, describe
from aiops.core.types import JsonObject
from incidents.evidence.checks import Check, judge
from incidents.evidence.models import Evidence, Outcome
from incidents.evidence.probes import PROBES
from incidents.investigation.protocol import Expectation

# What probes give for a component in good health, by `field` or by `probe.field`.
HEALTHY: dict[str, tuple[Any, ...]] = {
    **dict.fromkeys(["running", "ok", "open", "resolves", "trusted"], (True,)),
    **dict.fromkeys(["ready", "schedulable", "rolled_out"], (True,)),
    **dict.fromkeys(["firing", "stalled", "replication_waits", "start_fails"], (False,)),
    **dict.fromkeys(["errors", "new_templates", "warnings", "restarts", "zombies"], (0,)),
    **dict.fromkeys(["oom_kills", "oom_killed", "swap_used_bytes", "bytes", "exit_code"], (0,)),
    **dict.fromkeys(["waiting", "blockers", "idle_blockers", "idle_in_transaction"], (0,)),
    **dict.fromkeys(["statements_blocking_replication", "longest_wait_seconds"], (0,)),
    **dict.fromkeys(["lag_seconds", "longest_seconds", "count", "recent"], (0,)),
    **dict.fromkeys(["problem", "problems", "pressure", "reason", "reasons", "error"], ("",)),
    **dict.fromkeys(["used_percent", "inodes_used_percent", "cpu_percent"], (1, 50)),
    **dict.fromkeys(["used_bytes", "folder_bytes", "memory_bytes"], (10**6,)),
    **dict.fromkeys(["free_bytes", "available_bytes"], (10**11,)),
    **dict.fromkeys(["lines", "available", "pid", "days_left", "processes.count"], (100,)),
    "database_activity.running": (0, 1),
    "ratio": (0.8, 1, 1.25),
    "recovery": (1,),
    "seconds": (0.01,),
    "load_per_core": (0.5,),
    "status": (200,),
    "state": ("running",),
}
# They say how a component is set up, or what came before or after, and are no sign of a fault.
DESCRIPTIVE = {
    *("autoscaled", "reconciler", "desired", "revision", "images", "is_replica", "subject"),
    *("issuer", "tools", "has_rule", "threshold", "baseline", "before", "series", "count_since"),
    *("window", "lingering", "keeps_rules"),
}
# A query's values have no known normal, so its own past stands in for one.
CHARTED = {"value", "during", "min", "max", "last"}
# Seconds before the incident. A chart reaches back at least ten minutes.
_WELL_BEFORE = 540


def check_of(expected: Expectation, probe: str, args: JsonObject) -> Check:
    field, op, value = expected.field, expected.op, expected.value
    try:
        check = Check(name=expected.means, probe=probe, args=args, field=field, op=op, value=value)
    except ValidationError as error:
        raise RefusedError(
            _("The check on %(probe)s is invalid: %(error)s")
            % {"probe": probe, "error": describe(error)}
        ) from None
    if _cannot_fail(check) or _holds_in_health(check):
        raise RefusedError(
            _("%(field)s %(op)s %(value)r is no check: it holds without a fault too.")
            % {"field": field, "op": op, "value": value}
            + " Expect what only the fault would show. To clear a component, let that check fail."
        )
    return check


def require_change(check: Check, evidence: Evidence, since: datetime) -> None:
    """Refuse a check on a query that passed it all along, also well before the incident."""
    series = evidence.data.get("series")
    if not series or check.compared_field not in CHARTED:
        return
    # The first is the one that moves most.
    points = series[0]["points"]
    reaches_back = points and points[0][0] <= since.timestamp() - _WELL_BEFORE
    if reaches_back and all(_holds_for(check, value) for _at, value in points):
        raise RefusedError(
            f"{check.compared_field} {check.op} {check.value!r} is no check on evidence "
            f"{evidence.pk}: it held before the incident too. Choose a threshold that the fault "
            "crossed, or look further back with promql_range and a longer window."
        )


def _cannot_fail(check: Check) -> bool:
    if isinstance(check.value, str):
        return check.op == "contains" and not check.value.strip()
    return (check.op == ">=" and check.value <= 0) or (check.op in (">", "!=") and check.value < 0)


def _holds_in_health(check: Check) -> bool:
    field = check.compared_field
    healthy = HEALTHY.get(f"{check.probe}.{field}", HEALTHY.get(field, ()))
    probe = PROBES[check.probe]
    healthy = probe.healthy.get(field, healthy)
    if field == "lines" and check.args.get("contains"):
        # Lines that were searched for are the fault's own, and a healthy service writes none.
        healthy = (0,)
    descriptive = field in DESCRIPTIVE or field in probe.descriptive
    return descriptive or any(_holds_for(check, value) for value in healthy)


def _holds_for(check: Check, value: Any) -> bool:
    outcome, _ = judge(check, Evidence(values={check.compared_field: value}))
    return outcome == Outcome.HOLDS
