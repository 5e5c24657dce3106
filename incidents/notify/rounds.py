"""One round of paging for some locked incidents: read at once, decided in memory, saved at once."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime

from aiops.core import clock
from aiops.core.bulk import Changes, Query, Reading, Rows, Values
from incidents.models import Incident
from incidents.notify import audience, outbox
from incidents.notify.audience import Directory
from incidents.notify.escalation import Pager
from incidents.notify.models import Announcement, Escalation, Message, PagedPerson
from incidents.states import Event

_OF_THEM = "incident_id = ANY(%(incidents)s)"
_ANNOUNCEMENTS = Rows.where(Announcement, _OF_THEM)
_ESCALATIONS = Rows.where(Escalation, f"{_OF_THEM} ORDER BY id")
_ON_LEVELS = Rows.where(
    Escalation.people.through,
    f"escalation_id = ANY(ARRAY(SELECT id FROM notify_escalation WHERE {_OF_THEM}))",
)
_PEOPLE = Rows.where(PagedPerson, f"{_OF_THEM} ORDER BY id")
_MESSAGES = Rows.where(Message, f"{_OF_THEM} ORDER BY id")
_PAGES = outbox.live_pages(f"SELECT id FROM notify_message WHERE {_OF_THEM}")
_TEAMS = Rows.where(Incident.affected_teams.through, _OF_THEM)
_CORRECTIONS = Values(f"""
    SELECT incident_id, count(*) FROM core_auditentry
    WHERE {_OF_THEM} AND event IN ('fact_corrected', '{Event.RCA_REJECTED}') GROUP BY incident_id
""")
_QUERIES = (
    *(_ANNOUNCEMENTS, _ESCALATIONS, _ON_LEVELS, _PEOPLE, _MESSAGES, _PAGES, _TEAMS, _CORRECTIONS),
    *audience.QUERIES,
)


class Round:
    def __init__(self, incidents: Sequence[Incident], also: Sequence[Query] = ()) -> None:
        """The caller's own queries, which may use `incidents` and `now`, join the `reading`."""
        self.now: datetime = clock.now()
        ids = [incident.pk for incident in incidents]
        self.reading = reading = Reading([*_QUERIES, *also], incidents=ids, now=self.now)
        self.changes = Changes()
        told, escalations, people, messages, teams = (
            reading.rows_by("incident_id", query)
            for query in (_ANNOUNCEMENTS, _ESCALATIONS, _PEOPLE, _MESSAGES, _TEAMS)
        )
        on_levels = reading.rows_by("escalation_id", _ON_LEVELS)
        pages = reading.rows_by("message_id", _PAGES)
        for groups in told, escalations, people, messages, pages:
            self.changes.watch(row for rows in groups.values() for row in rows)
        corrections = {row["incident_id"]: row["count"] for row in reading.values(_CORRECTIONS)}
        paged = {person.user_id for persons in people.values() for person in persons}
        directory = Directory(reading, self.now, paged)

        def pager_of(incident: Incident) -> Pager:
            pk = incident.pk
            for escalation in escalations[pk]:
                escalation.route = directory.routes[escalation.route_id]
            for message in messages[pk]:
                message.channel = directory.channels[message.channel_id]
            return Pager(
                incident=incident,
                now=self.now,
                directory=directory,
                changes=self.changes,
                teams=set(filter(None, [incident.team_id, *(it.team_id for it in teams[pk])])),
                messages={message.channel_id: message for message in messages[pk]},
                pages={message.channel_id: pages[message.pk] for message in messages[pk]},
                people={person.user_id: person for person in people[pk]},
                escalations={escalation.route: escalation for escalation in escalations[pk]},
                on_levels={it.route: on_levels[it.pk] for it in escalations[pk]},
                told=next(iter(told[pk]), None) or Announcement(incident_id=pk),
                corrections=corrections.get(pk, 0),
            )

        self.pagers = [pager_of(incident) for incident in incidents]


@contextmanager
def paging(incident: Incident) -> Iterator[Pager]:
    """A round for one locked incident."""
    alone = Round([incident])
    yield alone.pagers[0]
    alone.changes.save()
