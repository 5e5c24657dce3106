"""Which routes an incident takes."""

from collections.abc import Sequence

from incidents.notify.models import Route
from incidents.states import Severity


def usable_routes() -> list[Route]:
    """A route without a channel would swallow pages that the fallback should get."""
    return list(Route.objects.filter(levels__channels__isnull=False).distinct())


def route_for(routes: Sequence[Route], team_id: int | None, severity: Severity) -> Route | None:
    """The team's most specific route for this severity, or else the fallback's."""
    for owner in (team_id, None):
        fitting = [r for r in routes if r.team_id == owner and _rank(r) <= severity.rank]
        if fitting:
            return max(fitting, key=_rank)
    return None


def route_to_a_person(
    routes: Sequence[Route], team_id: int | None, severity: Severity
) -> Route | None:
    """When a person is needed, a route meant for worse incidents is better than none."""
    worse = (other for other in Severity if other.rank >= severity.rank)
    return next(filter(None, (route_for(routes, team_id, other) for other in worse)), None)


def _rank(route: Route) -> int:
    return Severity(route.min_severity).rank
