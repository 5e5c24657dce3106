"""What the console shows about paging."""

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from aiops.core.roles import Actor
from incidents.catalog.models import Team
from incidents.models import Incident
from incidents.notify.models import Announcement, Channel, Page
from incidents.notify.routing import route_for, usable_routes
from incidents.states import Severity


def pages_of(incident_id: int) -> QuerySet[Page]:
    return Page.objects.filter(message__incident=incident_id).select_related("message__channel")


def failing_channels() -> QuerySet[Channel]:
    return Channel.objects.in_service().filter(failing_since__isnull=False)


def unreached(actor: Actor) -> QuerySet[Announcement]:
    """Open incidents for which somebody must be paged and nobody was, each with the reason."""
    incidents = Incident.objects.open().visible_to(actor)
    missed = Announcement.objects.exclude(unreached="").filter(incident__in=incidents)
    return missed.select_related("incident").order_by("-incident_id")


def nobody_would_be_paged() -> str:
    """A warning if some critical incident would find no route; otherwise empty."""
    routes = usable_routes()
    if not routes:
        return _("Nobody would be paged: there is no paging route.")
    if route_for(routes, None, Severity.CRITICAL):
        return ""
    teams = [t.name for t in Team.objects.all() if not route_for(routes, t.pk, Severity.CRITICAL)]
    whose = ", ".join([*teams, _("no team")])
    return _(
        "There is no fallback route, so nobody would be paged for incidents of: %(whose)s."
    ) % {"whose": whose}
