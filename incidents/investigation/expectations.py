"""Turns what a model expects into a check, unless a healthy component would pass it too."""

from django.utils.translation import gettext as _
from pydantic import ValidationError

from aiops.core.errors import RefusedError, describe
from aiops.core.types import JsonObject
from incidents.evidence.checks import Check, judge
from incidents.evidence.models import Evidence, Outcome
from incidents.investigation.protocol import Expectation

# What probes give for a component in good health, by the name of the field.
_HEALTHY: JsonObject = {
    **dict.fromkeys(["running", "ok", "open", "resolves", "trusted"], True),
    **dict.fromkeys(["errors", "new_templates", "waiting", "blockers", "oom_kills"], 0),
    **dict.fromkeys(["lag_seconds", "longest_wait_seconds", "count_since"], 0),
    **dict.fromkeys(["ratio", "series"], 1),
    "seconds": 0.01,
    "used_percent": 50,
    "status": 200,
    "state": "running",
    "firing": False,
    "lines": 1000,
}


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
        )
    return check


def _cannot_fail(check: Check) -> bool:
    if isinstance(check.value, str):
        return check.op == "contains" and not check.value.strip()
    return (check.op == ">=" and check.value <= 0) or (check.op in (">", "!=") and check.value < 0)


def _holds_in_health(check: Check) -> bool:
    # Lines that were searched for are the fault's own, and a healthy service writes none.
    searched = {"lines": 0} if check.args.get("contains") else {}
    outcome, _ = judge(check, Evidence(values=_HEALTHY | searched))
    return outcome == Outcome.HOLDS
