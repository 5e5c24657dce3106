"""Asks a model which typed actions would mend a confirmed cause.

The model is shown no alert, log or document, nor any sentence that was written after reading
them: only identifiers, figures and what an admin registered.
"""

import re

from django.utils.translation import gettext as _
from pydantic import Field, ValidationError

from aiops.audit import trail
from aiops.connectors.llm import ModelError
from aiops.core.errors import RefusedError, describe
from aiops.core.language import recorded
from aiops.core.roles import Actor
from aiops.core.types import JsonObject, Schema
from incidents.catalog.models import Target
from incidents.catalog.targets import targets_for
from incidents.evidence.models import CheckResult, Outcome
from incidents.investigation.conclusions import Conclusion
from incidents.investigation.gateway import Gateway
from incidents.investigation.look.signs import failure_modes
from incidents.investigation.measures import measures_of
from incidents.investigation.prompts import signature
from remediation.actions import catalogue
from remediation.actions.base import Action
from remediation.planning.at_fault import PARTS, at_fault
from remediation.planning.proposals import Proposal, ProposedStep

PLANNER = Actor("planner")
# Values in which a platform gives codes of its own, as OOMKilled, fatal or deploy.
_CODED = {"state", "reason", "reasons", "problems", "pressure", "kind"}
_CODES = re.compile(r"[A-Za-z]{1,30}(, [A-Za-z]{1,30}){0,3}")
_LONGEST_WORD = 12
_INSTRUCTIONS = """\
You plan the fix for a production incident whose cause has been confirmed. Choose the fewest and \
mildest actions that remove that cause, each on one of the listed targets of a kind that it takes. \
`at_fault` lists the sessions, servers, pods and replicas that the evidence singles out; name no \
others. A person reviews the plan. \
If no action fits, or one would only hide the fault, give no steps: the \
incident then goes to a person.

Actions:
"""


class Choice(Schema):
    steps: list[ProposedStep] = Field(max_length=3)
    reason: str = Field(max_length=600, description="Why these steps, or why none.")


def propose(conclusion: Conclusion) -> Proposal | None:
    """None hands the incident over to a person. The timeline says why."""
    if not conclusion.checks:
        return None
    incident_id = conclusion.checks[0].evidence.incident_id
    try:
        choice = _choose(conclusion, incident_id)
    except (ModelError, RefusedError) as error:
        choice = Choice(steps=[], reason=str(error)[:600])
    names = ", ".join(
        recorded("%(action)s on %(target)s", action=step.action, target=step.target)
        for step in choice.steps
    )
    summary = recorded(
        "Proposed %(steps)s: %(reason)s", steps=names or recorded("no fix"), reason=choice.reason
    )
    trail.record(trail.Kind.DECISION, "fix_proposed", PLANNER, summary, incident_id=incident_id)
    return Proposal(steps=choice.steps) if choice.steps else None


def _choose(conclusion: Conclusion, incident_id: int | None) -> Choice:
    targets = {t.name: t for t in targets_for(conclusion.resource) if t.write_connection_id}
    actions = {
        name: a for name, a in catalogue().items() if any(_takes(a, t) for t in targets.values())
    }
    if not actions:
        raise RefusedError(
            _("No target that an action can change serves %(resource)s.")
            % {"resource": conclusion.resource}
        )
    menu = "\n".join(
        f"- {signature(name, action)} Takes: {', '.join(action.target_kinds)}. "
        f"Risk: {action.base_risk}."
        for name, action in actions.items()
    )
    held = [check for check in conclusion.checks if check.outcome == Outcome.HOLDS]
    parts = at_fault([check.evidence for check in held], list(targets.values()))
    diagnosis = {
        "component": str(conclusion.resource),
        "fault_domain": conclusion.fault_domain,
        "failure_mode": conclusion.failure_mode,
        "checks_that_hold": list(map(_shown, held)),
        "at_fault": parts,
        "targets": [_described(target) for target in targets.values()],
    }
    choice = Gateway(incident_id).ask(Choice, "plan a fix", _INSTRUCTIONS + menu, diagnosis)
    for step in choice.steps:
        _check(step, actions.get(step.action), targets.get(step.target))
        _require_seen(step, parts)
    return choice


def _takes(action: type[Action], target: Target) -> bool:
    return action.is_for(target) and action.suits(target)


def _described(target: Target) -> JsonObject:
    scripts = list(target.commands.values("name", "description", "parameters"))
    what = {"name": target.name, "kind": target.kind, "host": target.host}
    return what | {"settings": target.config, "scripts": scripts}


def _shown(result: CheckResult) -> JsonObject:
    """What was read, where, and what was wrong with it. Its query and its name are free text."""
    evidence, check = result.evidence, result.definition
    field, wanted = check["field"], check["value"]
    sign = str(evidence.args.get("failure_mode")) if evidence.probe == "finding" else ""
    return {
        "probe": evidence.probe,
        # In the sign's own words, which no model wrote.
        "sign": next((it for it in failure_modes() if it.casefold() == sign.casefold()), ""),
        "about": evidence.component,
        "target": evidence.target,
        "measures": sorted({each.word[:_LONGEST_WORD] for each in measures_of(evidence)} - {""}),
        "holds": f"{field} {check['op']} {wanted if _is_plain(field, wanted) else '(a text)'}",
        "figures": {
            name: value for name, value in evidence.values.items() if _is_plain(name, value)
        },
    }


def _is_plain(field: str, value: object) -> bool:
    if isinstance(value, str):
        return field in _CODED and bool(_CODES.fullmatch(value))
    return value is not None


def _require_seen(step: ProposedStep, parts: list[JsonObject]) -> None:
    named = {key: str(step.args[key]) for key in PARTS if step.args.get(key)}
    theirs = (part for part in parts if part["target"] == step.target)
    if named and not any(all(str(it.get(key)) == named[key] for key in named) for it in theirs):
        raise RefusedError(
            _("The model's %(action)s names a %(part)s that no evidence points at.")
            % {"action": step.action, "part": ", ".join(named)}
        )


def _check(step: ProposedStep, action: type[Action] | None, target: Target | None) -> None:
    if action is None or target is None or not _takes(action, target):
        raise RefusedError(
            _("The model chose %(action)s on %(target)r, which is not on offer.")
            % {"action": step.action, "target": step.target}
        )
    try:
        action.model_validate(step.args)
    except ValidationError as error:
        raise RefusedError(
            _("The model's %(action)s is invalid: %(error)s")
            % {"action": step.action, "error": describe(error)}
        ) from None
