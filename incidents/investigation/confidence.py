"""How far checks support a cause. docs/diagnosis.md explains the formula."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from django.utils.translation import gettext_noop

from aiops.core.language import in_language, recorded, term
from incidents.evidence.models import CheckResult, Outcome
from incidents.evidence.probes.base import Signal

CEILING = 0.98
FAILED_FACTOR = 0.75


@dataclass(frozen=True)
class _Weights:
    # The share of the remaining doubt that one kind of evidence takes away.
    kind: float
    # The same for the kinds in `text`, which anyone who can reach the service may have written.
    text_kind: float
    text: frozenset[str]
    unknown_factor: float


_REVIEWED = _Weights(0.88, 0.55, frozenset({Signal.LOG}), unknown_factor=0.8)
_MODEL_CHOSEN = _Weights(0.68, 0.55, frozenset({Signal.LOG, Signal.TOOL}), unknown_factor=0.95)


@dataclass(frozen=True)
class Confidence:
    value: float
    reasons: list[str]


def confidence(
    results: Sequence[CheckResult],
    component: str,
    *,
    reviewed: bool,
    model_figure: float | None = None,
    only_symptoms: str = "",
    witnesses: Collection[CheckResult] = (),
) -> Confidence:
    """`reviewed`: a person vouched that these checks point at the cause, as in a runbook.

    Other checks count only where their evidence is about `component` itself, or where they
    are among `witnesses`. `only_symptoms` says why they do not single it out: they are then one
    symptom, seen in several ways.
    """
    weights = _REVIEWED if reviewed else _MODEL_CHOSEN
    held, failed, unknown = (
        [result for result in results if result.outcome == outcome]
        for outcome in (Outcome.HOLDS, Outcome.FAILS, Outcome.UNKNOWN)
    )
    counted = [it for it in held if reviewed or is_about(it, component) or it in witnesses]
    kinds = sorted({_kind_of(result, reviewed) for result in counted})
    doubts = [1 - (weights.text_kind if kind in weights.text else weights.kind) for kind in kinds]
    doubt = min(doubts, default=1) if only_symptoms else math.prod(doubts)
    value = min(1 - doubt, CEILING)
    blamed = component or recorded("the cause")
    reasons = [
        recorded(
            "Kinds of evidence that point at %(blamed)s: %(kinds)s (%(value).2f).",
            blamed=blamed,
            kinds=", ".join(_named(kinds)),
            value=value,
        )
        if kinds
        else recorded("No check that holds points at %(blamed)s.", blamed=blamed)
    ]
    if only_symptoms:
        reasons.append(only_symptoms)
    if elsewhere := len(held) - len(counted):
        reasons.append(
            recorded(
                "Checks that hold but are not about %(blamed)s alone: %(elsewhere)s.",
                blamed=blamed,
                elsewhere=elsewhere,
            )
        )
    for reason, missed, factor in (
        (gettext_noop("A check failed (x %(factor)s): %(why)s"), failed, FAILED_FACTOR),
        (
            gettext_noop("A check could not be evaluated (x %(factor)s): %(why)s"),
            unknown,
            weights.unknown_factor,
        ),
    ):
        value *= factor ** len(missed)
        reasons += [recorded(reason, factor=factor, why=result.explanation) for result in missed]
    if model_figure is not None and model_figure < value:
        value = max(model_figure, 0)
        reasons.append(recorded("The model's own figure is lower (%(value).2f).", value=value))
    return Confidence(round(value, 3), reasons)


def of_signals(signals: Collection[str], component: str) -> Confidence:
    """For a sign, whose checks were reviewed as a runbook's are."""
    kinds = sorted(signals)
    doubts = (1 - (_REVIEWED.text_kind if it in _REVIEWED.text else _REVIEWED.kind) for it in kinds)
    reason = recorded(
        "Kinds of evidence that point at %(blamed)s: %(kinds)s.",
        blamed=component,
        kinds=", ".join(_named(kinds)),
    )
    return Confidence(round(min(1 - math.prod(doubts), CEILING), 3), [reason])


def _kind_of(result: CheckResult, reviewed: bool) -> str:
    """A sign is read from many kinds of evidence, and its count of lines from logs alone."""
    evidence = result.evidence
    if evidence.probe != "finding":
        return evidence.signal
    if result.definition.get("field") == "logged":
        return Signal.LOG
    # A model must not get two kinds out of a metric and the sign that reads it.
    return evidence.signal if reviewed else evidence.data.get("kind", evidence.signal)


def _named(kinds: list[str]) -> list[str]:
    with in_language():
        return [str(term(Signal(kind))) for kind in kinds]


def is_about(result: CheckResult, component: str) -> bool:
    return bool(component) and result.evidence.component.casefold() == component.casefold()
