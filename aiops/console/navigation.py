"""The pages in the sidebar. A phone's tab bar has the first few, and the rest under More."""

from dataclasses import dataclass

from django.urls import reverse
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from aiops.core.roles import Actor, Role

TABS = 3


@dataclass(frozen=True)
class Destination:
    route: str
    label: StrOrPromise
    # The name of a Lucide icon.
    icon: str
    role: Role = Role.VIEWER

    @property
    def url(self) -> str:
        return reverse(self.route)


DESTINATIONS = (
    Destination("console:home", _("Home"), "inbox"),
    Destination("console:incidents", _("Incidents"), "siren"),
    Destination("console:on_call", _("On call"), "calendar-clock"),
    Destination("console:silences", _("Silences"), "bell-off"),
    Destination("console:coverage", _("Services"), "boxes"),
    Destination("console:runbooks", _("Runbooks"), "book-open-check"),
    Destination("console:reviews", _("Reviews"), "git-pull-request"),
    Destination("console:insights", _("Insights"), "chart-column"),
    Destination("console:digests", _("Digest"), "newspaper"),
    Destination("console:evaluations", _("Evaluation"), "flask-conical"),
    Destination("console:knowledge", _("Knowledge"), "library"),
    Destination("admin:index", _("Admin"), "shield", Role.ADMIN),
)


@dataclass(frozen=True)
class Navigation:
    tabs: list[Destination]
    more: list[Destination]
    current: Destination | None


def navigation(path: str, actor: Actor) -> Navigation:
    allowed = [place for place in DESTINATIONS if actor.can(place.role)]
    # Every path starts with that of the home page.
    above = [place for place in allowed[1:] if path.startswith(place.url)]
    home = allowed[0] if path == allowed[0].url else None
    current = max(above, key=lambda place: len(place.url), default=home)
    return Navigation(allowed[:TABS], allowed[TABS:], current)
