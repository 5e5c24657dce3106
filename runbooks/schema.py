"""A runbook as people write it."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import timedelta
from typing import Annotated, Any, Self

from django.utils.translation import gettext as _
from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    model_validator,
)
from pydantic_core import InitErrorDetails, PydanticCustomError

from aiops.core import yamlfile
from aiops.core.durations import Duration
from aiops.core.errors import RefusedError, describe
from aiops.core.types import JsonObject, Schema
from incidents.alerts.matchers import join_matchers, parse_matchers
from incidents.evidence.binding import PARAMETERS, check_placeholders, placeholders
from incidents.evidence.checks import Check, Lowered, validate_unbound
from incidents.evidence.probes.base import Scope
from incidents.investigation.finding_probe import known_failure_mode
from incidents.investigation.look.signs import failure_modes
from remediation.actions import catalogue
from remediation.planning.proposals import MAX_STEPS, FlowStep, Proposal, check_size
from runbooks.parameters import Parameter, fill_parameters

MAX_CHECKS = 20
# Under `findings`, it stands for every failure mode.
ANY_FINDING = "any"


def _with_known_placeholders(text: str) -> str:
    check_placeholders({"text": text})
    return text


def _parseable(matchers: str) -> str:
    parse_matchers(matchers)
    return matchers


def _tidy_keys(given: Any) -> Any:
    """Keys go in any letter case, and one with nothing after it is one that was left out."""
    if not isinstance(given, dict):
        return given
    tidy: JsonObject = {}
    for key, value in given.items():
        if (name := str(key).lower()) in tidy:
            raise ValueError(_("%(name)s is given twice") % {"name": name})
        if value is not None:
            tidy[name] = value
    return tidy


def _tidy_check(given: Any) -> Any:
    """A number in quotes is that number. A check compares both alike."""
    check = _tidy_keys(given)
    if isinstance(check, dict) and check.get("op") == "":
        # What is left of `op: >`.
        raise ValueError(_("put the comparison in quotes; YAML reads > and ! as its own signs"))
    if isinstance(check, dict) and isinstance(text := check.get("value"), str):
        for number in (int, float):
            with suppress(ValueError):
                if str(number(text)) == text and text[-1].isdigit():
                    return check | {"value": number(text)}
    return check


def _can_hold(check: Check) -> Check:
    if not isinstance(check.value, str):
        return check
    if names := list(placeholders(check.value)):
        if not all(name.startswith(PARAMETERS) for name in names):
            raise ValueError(_("a value takes no placeholder but ${params.NAME}"))
    elif check.op in ("<", "<=", ">", ">="):
        try:
            float(check.value)
        except ValueError:
            raise ValueError(_("%s needs a plain number as its value") % check.op) from None
    return check


def _known_finding(text: str) -> str:
    return ANY_FINDING if text.casefold() == ANY_FINDING else known_failure_mode(text)


def _as_list(given: Any) -> Any:
    return [given] if isinstance(given, str) else given


Template = Annotated[str, AfterValidator(_with_known_placeholders)]
WrittenCheck = Annotated[Check, BeforeValidator(_tidy_check), AfterValidator(_can_hold)]
FailureMode = Annotated[str, AfterValidator(_known_finding)]
AlertName = Annotated[str, StringConstraints(min_length=1, max_length=500)]
ParameterName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]


class _Written(Schema):
    model_config = ConfigDict(str_strip_whitespace=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _tidied(cls, given: Any) -> Any:
        return _tidy_keys(given)


class Detect(_Written):
    """The findings, or the alerts, that the fault shows as."""

    findings: Annotated[list[FailureMode], BeforeValidator(_as_list)] = Field(
        [],
        max_length=50,
        description="Failure modes that the look may confirm, as disk full; or any.",
    )
    alerts: Annotated[list[AlertName], BeforeValidator(_as_list)] = Field(
        [], max_length=200, description="Alert names, in any letter case."
    )
    matchers: Annotated[str, BeforeValidator(join_matchers), AfterValidator(_parseable)] = Field(
        "", description="Label matchers in Alertmanager's syntax."
    )

    @model_validator(mode="after")
    def _selects_something(self) -> Self:
        if not (self.findings or self.alerts or self.matchers):
            raise ValueError(_("give findings, alert names or matchers"))
        return self

    @property
    def failure_modes(self) -> Collection[str]:
        return failure_modes() if ANY_FINDING in self.findings else self.findings


class Diagnose(_Written):
    """The cause, and the checks that prove it."""

    cause: Template = Field(min_length=1, description="What is true if all the checks hold.")
    failure_mode: str = Field(min_length=1, description="The kind of fault, in a few words.")
    service: Template = Field("", description="The service to blame, if not the alert's own.")
    checks: list[WrittenCheck] = Field(min_length=1, max_length=MAX_CHECKS)


class RunbookStep(_Written, FlowStep):
    """An action, a sequence, parallel branches, a condition, or a task for a person."""

    action: Lowered = Field("", description="The name of an action.")
    condition: WrittenCheck | None = Field(None, description="A check, run when its turn comes.")

    @model_validator(mode="before")
    @classmethod
    def _knows_no_if(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.keys() & {"if", "when", "else"}:
            raise ValueError(_("a branch is written with the keys condition, then and otherwise"))
        return given

    @model_validator(mode="after")
    def _fits_its_action(self) -> Self:
        check_placeholders({"target": self.target, "human": self.human})
        if self.action:
            if self.action not in catalogue():
                known = ", ".join(catalogue())
                raise ValueError(
                    _("%(action)r is not an action; choose from %(known)s")
                    % {"action": self.action, "known": known}
                )
            validate_unbound(catalogue()[self.action], self.args)
        return self


Steps = Annotated[list[RunbookStep], Field(max_length=MAX_STEPS), AfterValidator(check_size)]


class Definition(_Written):
    """A known fault: how it shows, what proves it, and what mends it."""

    name: str = Field(
        pattern=r"^[a-z0-9][a-z0-9_-]*$",
        max_length=100,
        description="Lower-case letters, digits, - and _.",
    )
    title: str = Field(min_length=1, max_length=500)
    detect: Detect
    parameters: dict[ParameterName, Annotated[Parameter, BeforeValidator(_tidy_keys)]] = Field(
        {}, max_length=20, description="Typed values from the alert, used as ${params.NAME}."
    )
    diagnose: Diagnose
    action: Steps = Field([], description="The fix. With none, a person takes over.")
    verify: list[WrittenCheck] = Field(
        [], max_length=MAX_CHECKS, description="What must hold after the fix."
    )
    rollback: Steps = Field([], description="What follows the undo, if a step or a gate fails.")
    soak: Duration = Field(
        timedelta(0), le=timedelta(days=1), description="How long the fix must keep holding."
    )
    cooldown: Duration = Field(
        timedelta(0), description="For this long after an action on a target, a person is asked."
    )
    escalate: Template = Field("", description="Advice for the person who takes over.")

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        problems = [
            InitErrorDetails(
                type=PydanticCustomError("runbook", "{cause}", {"cause": cause}),
                loc=path,
                input=None,
            )
            for path, cause in self._inconsistencies()
        ]
        if problems:
            raise ValidationError.from_exception_data(type(self).__name__, problems)
        return self

    def _inconsistencies(self) -> Iterator[tuple[tuple[str | int, ...], str]]:
        if self.rollback and not self.action:
            yield ("rollback",), _("there is no action to roll back")
        for path, text in _texts(self.compact()):
            for name in placeholders(text):
                if not name.startswith(PARAMETERS):
                    continue
                if path == ("diagnose", "service"):
                    yield path, _("parameters are read from this service, so it cannot use them")
                elif name.removeprefix(PARAMETERS) not in self.parameters:
                    yield path, _("${%(name)s} is not declared under parameters") % {"name": name}

    def compact(self) -> JsonObject:
        """As it is stored and exported: in the schema's order, without defaults."""
        return self.model_dump(mode="json", exclude_defaults=True)

    def as_yaml(self) -> str:
        return yamlfile.dump(self.compact())

    def bound(self, scope: Scope) -> Self:
        """With its parameters filled in. Raises RefusedError if the alert does not fit them."""
        if not self.parameters:
            return self
        body = fill_parameters(self.compact() | {"parameters": {}}, self.parameters, scope)
        try:
            return self.model_validate(body)
        except ValidationError as error:
            raise RefusedError(describe(error)) from None

    def proposal(self, *, trusted: bool, version: int | None = None) -> Proposal | None:
        if not self.action:
            return None
        return Proposal(
            steps=list(self.action),
            rollback=list(self.rollback),
            verify=self.verify,
            soak=self.soak,
            cooldown=self.cooldown,
            runbook=self.name,
            runbook_version=version,
            trusted=trusted,
        )


def _texts(item: Any, *path: str | int) -> Iterator[tuple[tuple[str | int, ...], str]]:
    if isinstance(item, str):
        yield path, item
    elif isinstance(item, dict | list):
        for key, each in item.items() if isinstance(item, dict) else enumerate(item):
            yield from _texts(each, *path, key)


def read_definitions(content: bytes, file_name: str) -> list[Definition]:
    return [document.validate(Definition) for document in yamlfile.load_all(content, file_name)]
