"""How much autonomy a plan gets. Each rule can only lower it, and says why. All of it is pure."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from aiops.core.roles import Role
from incidents.investigation.models import Diagnosis
from remediation.actions.base import Risk
from remediation.models import Mode, PolicySettings

_AUTHORS = {
    Diagnosis.Source.SIMILAR: "a past incident",
    Diagnosis.Source.AGENT: "a model",
    Diagnosis.Source.RANKER: "the ranker",
    Diagnosis.Source.PERSON: "a responder",
}


@dataclass(frozen=True)
class Limit:
    """The most autonomy that one rule leaves."""

    mode: Mode
    reason: str


@dataclass(frozen=True)
class Case:
    """What is known of a plan and of the diagnosis behind it."""

    confidence: float
    risk: Risk
    source: Diagnosis.Source = Diagnosis.Source.RUNBOOK
    runbook: str = ""
    trusted: bool = False
    allow_listed: bool = False
    # The targets on which none of the diagnosis's checks holds.
    unchecked: Sequence[str] = ()
    fact_blockers: Sequence[str] = ()
    required_role: Role = Role.APPROVER
    about_monitoring: bool = False
    # The target changed after the diagnosis, so its checks may hold no longer.
    replanned: bool = False


def decide(limits: Iterable[Limit]) -> tuple[Mode, list[str]]:
    """The strictest limit decides, and its reasons come first."""
    ordered = sorted(limits, key=lambda limit: -limit.mode.strictness)
    mode = ordered[0].mode
    # What would have allowed more is no reason for getting less.
    return mode, [each.reason for each in ordered if each.mode is mode or each.mode != Mode.AUTO]


def case_limits(case: Case, settings: PolicySettings) -> Iterator[Limit]:
    # A person answers for their own diagnosis, however few checks they pinned to it.
    by_person = case.source == Diagnosis.Source.PERSON
    yield matrix_limit(1.0 if by_person else case.confidence, case.risk, settings)
    if objections := list(_against_unattended(case)):
        yield from (Limit(Mode.APPROVAL, reason) for reason in objections)
    else:
        reason = f"The runbook {case.runbook} is reviewed and on the allow-list"
        yield Limit(Mode.AUTO, f"{reason}, and a check holds on each target.")


def matrix_limit(confidence: float, risk: Risk, settings: PolicySettings) -> Limit:
    auto, approval = settings.thresholds(risk)
    figure = f"A confidence of {confidence:.3g}"
    if approval is None:
        return Limit(Mode.MANUAL, f"A fix of {risk} risk is always left to a person.")
    if not confidence >= approval:
        return Limit(Mode.MANUAL, f"{figure} is under the {approval:g} that {risk} risk needs.")
    if auto is None:
        return Limit(Mode.APPROVAL, f"A fix of {risk} risk never runs unattended.")
    needed = f"the {auto:g} that an unattended fix of {risk} risk needs"
    if confidence < auto:
        return Limit(Mode.APPROVAL, f"{figure} is under {needed}.")
    return Limit(Mode.AUTO, f"{figure} meets {needed}.")


def _against_unattended(case: Case) -> Iterator[str]:
    if case.source != Diagnosis.Source.RUNBOOK:
        yield f"The plan comes from {_AUTHORS[case.source]}; only a runbook runs unattended."
    else:
        runbook = f"The runbook {case.runbook}".strip()
        if not case.allow_listed:
            yield f"{runbook} is not on the allow-list for these targets."
        if not case.trusted:
            yield f"{runbook} is not reviewed, or was flagged since."
        if case.unchecked:
            yield f"No check of the diagnosis holds on {', '.join(case.unchecked)} itself."
    yield from case.fact_blockers
    if not Role.APPROVER.includes(case.required_role):
        yield f"An action of the plan needs the {case.required_role} role."
    if case.about_monitoring:
        yield "An alert is about the monitoring itself, so the readings may be wrong."
    if case.replanned:
        yield "The target changed after the diagnosis was made."
