from dataclasses import dataclass

from django.db import models
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from aiops.core.errors import ForbiddenError
from aiops.core.language import term


class Role(models.TextChoices):
    """Each role can do all that the ones before it can."""

    VIEWER = "viewer", gettext_lazy("Viewer")
    RESPONDER = "responder", gettext_lazy("Responder")
    APPROVER = "approver", gettext_lazy("Approver")
    ADMIN = "admin", gettext_lazy("Admin")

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
            raise ForbiddenError(
                _("This needs the %(role)s role; %(name)s has %(held)s.")
                % {"role": term(role), "name": self.name, "held": term(self.role)}
            )


SYSTEM = Actor("system")
COMMAND_LINE = Actor("command line")
