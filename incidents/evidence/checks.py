"""A check is a probe and a comparison. It holds, fails or is unknown."""

import math
import operator
from contextlib import suppress
from typing import Annotated, Any, Literal, Self

from django.utils.translation import gettext as _
from pydantic import (
    Field,
    FiniteFloat,
    StringConstraints,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from aiops.connectors.promql import COMPARISONS
from aiops.core import rows
from aiops.core.field_errors import cause
from aiops.core.language import recorded
from aiops.core.types import JsonObject, Schema
from aiops.core.units import shown
from incidents.catalog.models import Target
from incidents.evidence.binding import check_placeholders, placeholders
from incidents.evidence.models import CheckResult, Evidence, Outcome
from incidents.evidence.observer import Observer
from incidents.evidence.probes import PROBES

Lowered = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True)]
Operator = Literal["==", "!=", "<", "<=", ">", ">=", "contains"]

_NUMBER_OR_TRUTH: TypeAdapter[Any] = TypeAdapter(FiniteFloat | bool)
_OPERATORS = COMPARISONS | {"contains": operator.contains}


class Check(Schema):
    name: str = Field("", description="What it means if the check holds.")
    probe: Lowered
    args: JsonObject = {}
    field: Lowered = Field("", description="Which of the probe's values; its first by default.")
    op: Operator = "=="
    value: bool | int | float | str

    @model_validator(mode="after")
    def _fits_its_probe(self) -> Self:
        if self.probe not in PROBES:
            raise ValueError(
                _("%(probe)r is not a probe; choose from %(probes)s")
                % {"probe": self.probe, "probes": ", ".join(PROBES)}
            )
        probe = PROBES[self.probe]
        if self.compared_field not in probe.gives:
            raise ValueError(
                _("%(probe)s gives %(gives)s, not %(field)r")
                % {"probe": self.probe, "gives": ", ".join(probe.gives), "field": self.field}
            )
        validate_unbound(probe, self.args)
        return self

    @classmethod
    def on(cls, target: Target, probe: str, name: str, value: Any = True, **rest: Any) -> Self:
        """For a probe whose only argument is the target."""
        return cls(name=name, probe=probe, args={"target": target.name}, value=value, **rest)

    @property
    def compared_field(self) -> str:
        return self.field or next(iter(PROBES[self.probe].gives))

    def __str__(self) -> str:
        field = self.compared_field
        return self.name or f"{self.probe} {field} {self.op} {shown(self.value, field)}"


def validate_unbound(schema: type[Schema], args: JsonObject) -> None:
    """Validate what can be before placeholders are filled."""
    check_placeholders(args)
    try:
        schema.model_validate(args)
    except ValidationError as error:
        for problem in error.errors():
            if problem["type"] in ("missing", "extra_forbidden") or not any(
                placeholders(problem["input"])
            ):
                where = ".".join(map(str, ("args", *problem["loc"])))
                raise ValueError(f"{where}: {cause(problem)}") from None


def judge(check: Check, evidence: Evidence) -> tuple[Outcome, str]:
    if evidence.error:
        return Outcome.UNKNOWN, evidence.error
    field, wanted = check.compared_field, check.value
    seen = evidence.values.get(field)
    if seen is None or (isinstance(seen, float) and math.isnan(seen)):
        return Outcome.UNKNOWN, recorded(
            "No data for %(field)s. %(summary)s", field=field, summary=evidence.summary
        ).strip()
    wanted = _as_like(wanted, seen)
    if isinstance(seen, str) and isinstance(wanted, str) and check.op in ("==", "!=", "contains"):
        holds = _OPERATORS[check.op](seen.casefold(), wanted.casefold())
    elif isinstance(seen, str) or isinstance(wanted, str) or check.op == "contains":
        return Outcome.UNKNOWN, recorded(
            "%(field)s is %(seen)r, which has no %(op)s with %(wanted)r.",
            field=field,
            seen=seen,
            op=check.op,
            wanted=wanted,
        )
    else:
        holds = _OPERATORS[check.op](seen, wanted)
    explanation = recorded(
        "%(field)s is %(shown)s; expected %(op)s %(wanted)s",
        field=field,
        shown=shown(seen, field),
        op=check.op,
        wanted=shown(wanted, field),
    )
    return (Outcome.HOLDS if holds else Outcome.FAILS), explanation


def _as_like(wanted: Any, seen: Any) -> Any:
    """A form or a YAML file gives "90" for 90, and 404 for "404"."""
    if isinstance(seen, str) or not isinstance(wanted, str):
        return str(wanted) if isinstance(seen, str) else wanted
    with suppress(ValidationError):
        return _NUMBER_OR_TRUTH.validate_python(wanted)
    return wanted


def record_check(check: Check, evidence: Evidence) -> CheckResult:
    outcome, explanation = judge(check, evidence)
    result = CheckResult(
        evidence=evidence,
        definition=check.model_dump(mode="json"),
        outcome=outcome,
        explanation=explanation,
    )
    rows.insert([result])
    return result


def run_check(check: Check, observer: Observer) -> CheckResult:
    evidence = observer.glance(check.probe, check.args)
    with rows.together():
        rows.insert([evidence])
        return record_check(check, evidence)
