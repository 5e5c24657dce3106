from dataclasses import dataclass

from incidents.states import Severity


@dataclass(frozen=True)
class Firing:
    """What paging needs to know of an incident's alerts."""

    # Of the alerts that fire and are not silenced; None if there is none.
    severity: Severity | None = None
    # The `Alert.symptom` of those at that severity.
    symptoms: frozenset[int] = frozenset()
    # Every alert has recovered, is silenced or is to page nobody. One that has expired is not so.
    calm: bool = False
    # A silence or a maintenance window covers an alert that fires.
    silenced: bool = False
