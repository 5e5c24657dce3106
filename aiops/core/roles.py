from dataclasses import dataclass

from django.db import models

from aiops.core.errors import ForbiddenError


class Role(models.TextChoices):
    """Each role can do all that the ones before it can."""

    VIEWER = "viewer"
    RESPONDER = "responder"
    APPROVER = "approver"
    ADMIN = "admin"

    def includes(self, other: "Role") -> bool:
        return Role.values.index(self) >= Role.values.index(other)


@dataclass(frozen=True)
class Actor:
    """Who does something: a person, a token or a part of the product."""

    name: str
    role: Role = Role.ADMIN
    user_id: int | None = None
    # None means that the actor is not confined to teams.
    team_ids: frozenset[int] | None = None

    def can(self, role: Role) -> bool:
        return self.role.includes(role)

    def require(self, role: Role) -> None:
        if not self.can(role):
            raise ForbiddenError(f"This needs the {role} role; {self.name} has {self.role}.")


SYSTEM = Actor("system")
COMMAND_LINE = Actor("command line")
