"""Which routes an incident takes."""

from collections.abc import Collection, Sequence

from incidents.models import Incident
from incidents.notify.models import Level, Route
from incidents.states import Severity


def usable_routes() -> list[Route]:
    """A route that names nobody would swallow pages that the fallback should get."""
    return list(Route.objects.filter(pk__in=Level.objects.in_use().values("route")))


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


def _or_no_team(teams: Collection[int]) -> Collection[int | None]:
    return teams if teams else [None]


def routes_to_tell(
    routes: Sequence[Route], teams: Collection[int], severity: Severity
) -> set[Route]:
    """The route of each of an incident's teams."""
    return set(filter(None, (route_for(routes, team, severity) for team in _or_no_team(teams))))


def routes_in_charge(
    incident: Incident, routes: Sequence[Route], teams: Collection[int]
) -> set[Route]:
    """Who is called when a person is needed: the owner or, failing that, the affected teams."""
    severity = Severity(incident.severity)
    if incident.team_id and (own := route_to_a_person(routes, incident.team_id, severity)):
        return {own}
    return set(filter(None, (route_to_a_person(routes, it, severity) for it in _or_no_team(teams))))


def is_superseded(route: Route, others: Collection[Route]) -> bool:
    """Whether its team has since been paged on a route for worse incidents."""
    return any(other.team_id == route.team_id and _rank(other) > _rank(route) for other in others)


def _rank(route: Route) -> int:
    return Severity(route.min_severity).rank
