"""What the catalogue says of a service's name in one place."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from aiops.core.roles import Actor
from incidents.catalog.models import Origin, Service
from incidents.catalog.places import Place, by_closeness


class Services:
    def __init__(self, rows: Iterable[Service]) -> None:
        self.by_name: dict[str, list[Service]] = defaultdict(list)
        for row in rows:
            self.by_name[row.name].append(row)

    def team_id(self, name: str, place: Place) -> int | None:
        return self._value("team_id", name, place)

    def possible_team_ids(self, name: str, place: Place) -> set[int]:
        if team_id := self.team_id(name, place):
            return {team_id}
        rows = self.by_name.get(name, ())
        return {row.team_id for row in rows if row.team_id and row.place.fits(place)}

    def technology(self, name: str, place: Place) -> str:
        return self._value("technology", name, place) or ""

    def criticality(self, name: str, place: Place) -> str:
        declared = (row for row in self.by_name.get(name, ()) if row.origin == Origin.DECLARED)
        closest = next(iter(by_closeness(declared, place)), [])
        levels = [row.criticality for row in closest] or [Service.Criticality.NORMAL]
        return max(levels, key=Service.Criticality.values.index)

    def _value(self, field: str, name: str, place: Place) -> Any:
        """The closest declared value, else the closest discovered one. A tie gives none."""
        groups = by_closeness(self.by_name.get(name, ()), place)
        for declared in (True, False):
            for group in groups:
                values = {
                    getattr(row, field) if row.declares(field) == declared else None
                    for row in group
                }
                if any(values):
                    return values.pop() if len(values) == 1 else None
        return None


def load_services(names: Iterable[str] | None = None) -> Services:
    rows = Service.objects.filter(retired_at=None)
    return Services(rows if names is None else rows.filter(name__in=names))


def owning_team_id(name: str, place: Place) -> int | None:
    return load_services([name]).team_id(name, place)


def is_own(actor: Actor, name: str, place: Place) -> bool:
    """Whether the actor may act as the service's owner."""
    return actor.team_ids is None or owning_team_id(name, place) in actor.team_ids
