"""Whether a step's target is still as it was when the plan was agreed to."""

import re

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from aiops.core.compiled import compiled_first
from aiops.core.errors import RefusedError
from incidents.catalog.models import Target
from remediation.actions.base import Snapshot
from remediation.actions.calls import calling, load_action, registration, take_snapshot
from remediation.models import Step

# Only a step of the rollback comes after one that was undone.
_TAKEN = (Step.State.DONE, Step.State.UNDONE)
_FIGURE = re.compile(r"\d+(?:\.\d+)?")


@compiled_first
def _registered(target_id: int) -> QuerySet[Target]:
    return Target.objects.select_related("connection", "write_connection").filter(pk=target_id)


def registered_target(step: Step) -> Target:
    target = _registered(step.target_id or 0)
    if target is None or registration(target) != step.registration:
        raise RefusedError(
            _("An admin has changed or removed the target %(target_name)s.")
            % {"target_name": step.target_name}
        )
    return target


def expected_snapshot(step: Step) -> Snapshot:
    """What was approved, with the values that earlier steps say they left on the same target.

    Nothing is taken from the target as it is now: that could be a statement, a pod or a command
    that nobody approved.
    """
    approved = Snapshot(**step.approved)
    bound = dict(approved.bound)
    earlier = step.plan.steps.filter(
        target_name=step.target_name, position__lt=step.position, state__in=_TAKEN
    )
    for taken in earlier.order_by("finished_at") if step.position > 1 else ():
        bound |= {name: value for name, value in taken.after.items() if name in bound}
    return Snapshot(bound, approved.detail)


def unchanged_snapshot(step: Step) -> Snapshot:
    """Raises RefusedError if the target has drifted, and ConnectorError if it cannot be read."""
    action = load_action(step.action, step.args)
    target = registered_target(step)
    present = take_snapshot(action, target)
    expected = expected_snapshot(step)
    with calling() as safe:
        if changes := action.drift(expected, present):
            raise RefusedError(
                _("%(target_name)s has changed: %(changes)s.")
                % {"target_name": step.target_name, "changes": "; ".join(changes)}
            )
        if expected.bound != step.approved["bound"] and _repeats(step):
            # One that works from the present, as "two more", has got a new starting point.
            change = safe(action.preview(target, present).change)
            if not set(_FIGURE.findall(change)) <= set(_FIGURE.findall(step.change)):
                raise RefusedError(
                    _("%(step)s would now do other than what was approved: %(change)s")
                    % {"step": step, "change": change}
                )
    return present


def _repeats(step: Step) -> bool:
    same = step.plan.steps.filter(action=step.action, target_name=step.target_name)
    return same.filter(position__lt=step.position, state=Step.State.DONE).exists()
