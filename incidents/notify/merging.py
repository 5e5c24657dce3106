"""Gives the survivor of a merge the pages of the incident that it absorbs, so none rings twice."""

from aiops.jobs import queue
from incidents import stages
from incidents.models import Incident
from incidents.notify.models import Announcement, Channel, Escalation, Message, Page, PagedPerson
from incidents.states import Severity


def hand_over(absorbed: Incident, survivor: Incident) -> None:
    """Call it under the locks of both."""
    on_its_way = Page.objects.waiting().ringing().filter(message__incident=absorbed)
    # A page that has not arrived is withdrawn with its incident, so the survivor must send its own.
    unsent = set(on_its_way.values_list("message", flat=True))
    arrived = absorbed.messages.exclude(rung_as="").exclude(pk__in=unsent)
    for person in absorbed.paged_people.filter(user__in=arrived.values("channel__user")):
        _hand_over_person(person, absorbed, survivor)
    for message in arrived:
        _hand_over_message(message, survivor)
    _hand_over_symptoms(absorbed, survivor)
    Incident.objects.filter(pk=survivor.pk, assignee=None).update(assignee=absorbed.assignee_id)
    if called := list(absorbed.called_teams.all()):
        survivor.called_teams.add(*called)
        survivor.affected_teams.add(*called)
    if not unsent and Severity(absorbed.severity).rank >= Severity(survivor.severity).rank:
        _hand_over_escalations(absorbed, survivor)


def _hand_over_person(person: PagedPerson, absorbed: Incident, survivor: Incident) -> None:
    own = survivor.paged_people.filter(user=person.user_id)
    if own.filter(rung_as__in=Severity(person.rung_as).and_worse).exists():
        return
    own.delete()
    person.incident = survivor
    person.next_at = person.next_at if absorbed.awaits_acknowledgement or person.called_in else None
    person.save()
    if person.next_at:
        queue.enqueue(stages.ANNOUNCE, survivor.pk, due_at=person.next_at)


def _hand_over_message(message: Message, survivor: Incident) -> None:
    own = survivor.messages.filter(channel=message.channel_id).first()
    if own is None and message.channel.kind != Channel.Kind.WEBHOOK:
        # A new card or alert would ring. A webhook can be told of another incident quietly.
        Message.objects.filter(pk=message.pk).update(incident=survivor)
        return
    own = own or Message(incident=survivor, channel=message.channel)
    if not own.rung_as or Severity(own.rung_as).rank < Severity(message.rung_as).rank:
        own.rung_as = message.rung_as
        own.save()


def _hand_over_symptoms(absorbed: Incident, survivor: Incident) -> None:
    if theirs := Announcement.objects.filter(incident=absorbed).first():
        ours, _created = Announcement.objects.get_or_create(
            incident=survivor, defaults={"relapses": survivor.relapses}
        )
        ours.symptoms = sorted({*ours.symptoms, *theirs.symptoms})
        ours.save(update_fields=["symptoms"])


def _hand_over_escalations(absorbed: Incident, survivor: Incident) -> None:
    """A route stays stopped if it has acknowledged the graver incident, or one of two equals."""
    theirs = list(Escalation.objects.filter(incident=absorbed))
    if not theirs:
        return
    ours = Escalation.objects.filter(incident=survivor)
    if not survivor.awaits_acknowledgement:
        ours.update(next_at=None)
    graver = absorbed.severity != survivor.severity
    for escalation in theirs:
        next_at = escalation.next_at if absorbed.awaits_acknowledgement else None
        own = ours.filter(route=escalation.route_id).first()
        if own is None or graver or (absorbed.acknowledged_at and next_at is None):
            own, _created = Escalation.objects.update_or_create(
                incident=survivor,
                route_id=escalation.route_id,
                defaults={
                    "level": escalation.level,
                    "reached_at": escalation.reached_at,
                    "next_at": next_at,
                    "called_in": escalation.called_in,
                },
            )
            own.people.set(escalation.people.all())
            if next_at:
                queue.enqueue(stages.ANNOUNCE, survivor.pk, due_at=next_at)
    if first := next((it for it in (survivor, absorbed) if it.acknowledged_at), None):
        Incident.objects.filter(pk=survivor.pk).update(
            acknowledged_at=first.acknowledged_at,
            acknowledged_by=first.acknowledged_by,
            paged_since_acknowledged=ours.exclude(next_at=None).exists(),
            snoozed_until=first.snoozed_until,
        )
        if first.snoozed_until:
            queue.enqueue(stages.ANNOUNCE, survivor.pk, due_at=first.snoozed_until)
