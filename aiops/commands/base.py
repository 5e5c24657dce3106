from collections.abc import Collection
from typing import Annotated, Any, ClassVar, Self

from pydantic import ConfigDict, Field, StringConstraints, ValidationError

from aiops.core.errors import RefusedError, describe
from aiops.core.roles import Actor, Role
from aiops.core.types import Schema
from aiops.queries.situation import Situation
from incidents.evidence.models import Evidence
from incidents.models import Incident
from incidents.states import Status

_NO_NUL = r"^[^\x00]*$"
Line = Annotated[str, StringConstraints(max_length=500, pattern=_NO_NUL)]
Text = Annotated[str, StringConstraints(max_length=10_000, pattern=_NO_NUL)]
Id = Annotated[int, Field(ge=1, lt=2**63)]


class Command(Schema):
    """Something that a person can ask for. Its fields are the API's body and the console's form."""

    model_config = ConfigDict(str_strip_whitespace=True)

    name: ClassVar[str]
    label: ClassVar[str]
    about: ClassVar[str]
    role: ClassVar[Role] = Role.RESPONDER
    # Fields that say which thing on the page is meant, and that nobody types.
    implied: ClassVar[tuple[str, ...]] = ()
    # Fields that a program may leave out, but that a person at a form or a card must fill in.
    expected: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def asks_for(cls, field: str) -> bool:
        return field in cls.expected or cls.model_fields[field].is_required()

    @classmethod
    def overwrites(cls, now: Situation) -> str | None:
        """What it would overwrite. A form that was opened before that changed asks again."""
        return None

    @classmethod
    def parse(cls, data: Any) -> Self:
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            raise RefusedError(describe(error)) from None

    @classmethod
    def slug(cls) -> str:
        return cls.name.replace("_", "-")


class IncidentCommand(Command):
    offered_in: ClassVar[Collection[Status]] = tuple(Status)

    @classmethod
    def offered(cls, now: Situation) -> bool:
        """Whether the page shows it. The function behind `run` has the last word."""
        return now.status in cls.offered_in

    def run(self, incident_id: int, actor: Actor) -> Evidence | Incident | None:
        """Return what was made, if the caller is to be shown that instead of this incident."""
        raise NotImplementedError


class ApprovalCommand(Command):
    def run(self, request_id: int, actor: Actor) -> None:
        raise NotImplementedError


class SiteCommand(Command):
    def run(self, actor: Actor) -> None:
        raise NotImplementedError
