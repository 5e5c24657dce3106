"""What AIOps asks of an issue tracker. Each tracker is an integration's kind of connection."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Any, Protocol

from django.utils.translation import gettext as _

from aiops.connectors.errors import ConnectorError


@dataclass(frozen=True)
class Draft:
    """All of it is plain text."""

    title: str
    lines: list[str]
    due_on: date
    # Leads back to the incident.
    link: str
    # One word, which goes into the description so that the ticket can be found again.
    marker: str

    def as_markdown(self) -> str:
        """Only in a block of code is @all no mention, #12 no other issue and /close no command."""
        block = [f"    {' '.join(line.split())}" for line in self.lines]
        return "\n".join([f"<{self.link}>", "", *block, "", self.marker])


@dataclass(frozen=True)
class Ticket:
    key: str
    url: str


class Tracker(Protocol):
    def name(self) -> str:
        """Of its project."""

    def create(self, draft: Draft) -> Ticket: ...

    def find(self, marker: str, since: datetime) -> Ticket | None: ...


def member(reply: Any, name: str) -> Any:
    if not isinstance(reply, dict) or reply.get(name) is None:
        raise ConnectorError(_("The tracker's answer has no %(name)s.") % {"name": name})
    return reply[name]


def marked(issues: Any, field: str, marker: str) -> Any:
    """The first of a list of issues whose `field` holds the marker, or None."""
    if not isinstance(issues, list) or not all(isinstance(each, dict) for each in issues):
        raise ConnectorError(_("The tracker did not answer with a list of issues."))
    return next((issue for issue in issues if marker in str(issue.get(field))), None)
