"""Finds the large incidents to which a batch has brought nothing but other counts.

An investigation and a page go by a sample, with one alert for each symptom. So an alert that
begins or ends while another with its symptom fires would have them do the same work again.
"""

from collections import Counter
from collections.abc import Mapping, Sequence

from aiops.core import rows
from incidents.alerts.models.alerts import FLAPPING_AFTER
from incidents.alerts.subjects import is_of_a_machine_down
from incidents.alerts.triage.episodes import FIRING, Episode
from incidents.alerts.triage.store import as_json
from incidents.context import LARGE_INCIDENT
from incidents.models import Incident

# Where a silence or a mute hides the others, the new one may be the first to ask for a person.
# The range and the order keep the planner to the index that has the symptom.
_WITH_NEWS = """
SELECT DISTINCT incident_id
FROM json_to_recordset(%s::json) given (incident_id bigint, symptom bigint, own int)
LEFT JOIN LATERAL (
    SELECT id FROM alerts_alert
    WHERE incident_id = given.incident_id AND status = 'firing'
        AND symptom BETWEEN given.symptom AND given.symptom AND muted_by = '' AND quiet = ''
    ORDER BY symptom OFFSET given.own LIMIT 1) twin ON true
WHERE twin.id IS NULL
    OR (SELECT silenced FROM notify_announcement WHERE incident_id = given.incident_id)
"""


def find(events: Mapping[int, Sequence[Episode]], incidents: Mapping[int, Incident]) -> set[int]:
    """Call it once the episodes are stored."""
    possible = {pk for pk, episodes in events.items() if _may_echo(episodes, incidents[pk])}
    if not possible:
        return set()
    own: Counter[tuple[int, int]] = Counter()
    for pk in possible:
        for episode in events[pk]:
            own[pk, episode.symptom] += episode.status == FIRING
    asked = [{"incident_id": pk, "symptom": it, "own": count} for (pk, it), count in own.items()]
    with rows.preparing() as cursor:
        cursor.execute(_WITH_NEWS, [as_json(asked)])
        return possible - {pk for (pk,) in cursor.fetchall()}


def _may_echo(episodes: Sequence[Episode], incident: Incident) -> bool:
    context = incident.context
    if not episodes or incident.resolved_at or context.get("alert_count", 0) < LARGE_INCIDENT:
        return False
    begins_to_flap = not context["flapping"] and any(e.flaps >= FLAPPING_AFTER for e in episodes)
    # The symptom of a machine that is down does not tell its severity.
    may_be_graver = any(e.worsened or is_of_a_machine_down(e.symptom) for e in episodes)
    return not begins_to_flap and not may_be_graver
