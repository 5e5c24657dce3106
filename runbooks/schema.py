"""A runbook as people write it."""

from datetime import timedelta
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from aiops.core import yamlfile
from aiops.core.durations import Duration
from aiops.core.types import JsonObject, Schema
from incidents.alerts.matchers import parse_matchers
from incidents.evidence.binding import check_placeholders
from incidents.evidence.checks import Check, validate_unbound
from remediation.actions import catalogue
from remediation.proposals import Proposal, ProposedStep


def _with_known_placeholders(text: str) -> str:
    check_placeholders({"text": text})
    return text


def _parseable(matchers: str) -> str:
    parse_matchers(matchers)
    return matchers


Template = Annotated[str, AfterValidator(_with_known_placeholders)]


class Detect(Schema):
    alerts: list[str] = Field([], description="Alert names, in any letter case.")
    matchers: Annotated[str, AfterValidator(_parseable)] = Field(
        "", description="Label matchers in Alertmanager's syntax."
    )

    @model_validator(mode="after")
    def _selects_something(self) -> Self:
        if not (self.alerts or self.matchers):
            raise ValueError("give alert names, matchers or both")
        return self


class Diagnose(Schema):
    cause: Template = Field(min_length=1, description="What is true if all the checks hold.")
    failure_mode: str = Field(min_length=1)
    service: Template = Field("", description="The service to blame, if not the alert's own.")
    checks: list[Check] = Field(min_length=1, max_length=20)


class Step(ProposedStep):
    @model_validator(mode="after")
    def _fits_its_action(self) -> Self:
        if self.action not in catalogue():
            known = ", ".join(catalogue())
            raise ValueError(f"{self.action!r} is not an action; choose from {known}")
        validate_unbound(catalogue()[self.action], self.args)
        return self


class Definition(Schema):
    name: str = Field(pattern=r"^[a-z0-9][a-z0-9_-]*$", max_length=100)
    title: str = Field(min_length=1)
    detect: Detect
    diagnose: Diagnose
    action: list[Step] = Field([], max_length=20, description="With none, a person takes over.")
    verify: list[Check] = Field([], max_length=20)
    soak: Duration = timedelta(0)
    cooldown: Duration = timedelta(0)
    escalate: str = Field("", description="Advice for the person who takes over.")

    def compact(self) -> JsonObject:
        """As it is stored and exported: in the schema's order, without defaults."""
        return self.model_dump(mode="json", exclude_defaults=True)

    def proposal(self, *, trusted: bool) -> Proposal | None:
        if not self.action:
            return None
        return Proposal(
            steps=list(self.action),
            verify=self.verify,
            soak=self.soak,
            cooldown=self.cooldown,
            runbook=self.name,
            trusted=trusted,
        )


def read_definitions(content: bytes, file_name: str) -> list[Definition]:
    return [document.validate(Definition) for document in yamlfile.load_all(content, file_name)]
