"""How much autonomy a plan gets. Each rule can only lower it, and says why. All of it is pure."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from aiops.core.language import term
from aiops.core.roles import Role
from incidents.investigation.models import Diagnosis
from remediation.actions.base import Risk
from remediation.models import Mode, PolicySettings

_AUTHORS = {
    Diagnosis.Source.LOOK: gettext_lazy("the look"),
    Diagnosis.Source.SIMILAR: gettext_lazy("a past incident"),
    Diagnosis.Source.AGENT: gettext_lazy("a model"),
    Diagnosis.Source.RANKER: gettext_lazy("the ranker"),
    Diagnosis.Source.PERSON: gettext_lazy("a responder"),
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
    # Every alert that fires was read, and pages nobody or may be silenced.
    only_quiet_alerts: bool = False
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
        reason = _(
            "The runbook %(runbook)s is reviewed and on the allow-list, "
            "and a check holds on each target."
        )
        yield Limit(Mode.AUTO, reason % {"runbook": case.runbook})


def matrix_limit(confidence: float, risk: Risk, settings: PolicySettings) -> Limit:
    auto, approval = settings.thresholds(risk)
    if approval is None:
        mode, reason = Mode.MANUAL, _("A fix of %(risk)s risk is always left to a person.")
    elif not confidence >= approval:
        mode, reason = (
            Mode.MANUAL,
            _(
                "A confidence of %(confidence).3g is under the %(approval)g "
                "that %(risk)s risk needs."
            ),
        )
    elif auto is None:
        mode, reason = Mode.APPROVAL, _("A fix of %(risk)s risk never runs unattended.")
    elif confidence < auto:
        mode, reason = (
            Mode.APPROVAL,
            _(
                "A confidence of %(confidence).3g is under the %(auto)g that an unattended fix of "
                "%(risk)s risk needs."
            ),
        )
    else:
        mode, reason = (
            Mode.AUTO,
            _(
                "A confidence of %(confidence).3g meets the %(auto)g that an unattended fix of "
                "%(risk)s risk needs."
            ),
        )
    figures = {"confidence": confidence, "approval": approval, "auto": auto}
    return Limit(mode, reason % (figures | {"risk": term(Risk(risk))}))


def _against_unattended(case: Case) -> Iterator[str]:
    if case.source != Diagnosis.Source.RUNBOOK:
        yield _("The plan comes from %(author)s; only a runbook runs unattended.") % {
            "author": _AUTHORS[case.source]
        }
    else:
        runbook = (_("The runbook %(runbook)s") % {"runbook": case.runbook}).strip()
        if not case.allow_listed:
            yield _("%(runbook)s is not on the allow-list for these targets.") % {
                "runbook": runbook
            }
        if not case.trusted:
            yield _("%(runbook)s is not reviewed, or was flagged since.") % {"runbook": runbook}
        if case.unchecked:
            yield _("No check of the diagnosis holds on %(unchecked)s itself.") % {
                "unchecked": ", ".join(case.unchecked)
            }
    yield from case.fact_blockers
    if not Role.APPROVER.includes(case.required_role):
        yield _("An action of the plan needs the %(required_role)s role.") % {
            "required_role": term(Role(case.required_role))
        }
    if case.about_monitoring:
        yield _("An alert is about the monitoring itself, so the readings may be wrong.")
    if case.only_quiet_alerts:
        yield _("Its alerts were only read, and somebody may know of them or have silenced them.")
    if case.replanned:
        yield _("The target changed after the diagnosis was made.")
