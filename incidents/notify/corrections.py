"""Tells the channels that were shown what a person has since corrected."""

from django.utils.translation import gettext as _

from aiops.audit.models import AuditEntry
from aiops.connectors.cards import Card
from aiops.core.language import in_language
from incidents.notify.escalation import Pager
from incidents.notify.models import Announcement, Page
from incidents.states import Event

_CORRECTING = ["fact_corrected", Event.RCA_REJECTED]


def send_corrections(pager: Pager, told: Announcement, cards: dict[int, Card]) -> None:
    entries = AuditEntry.objects.filter(incident_id=pager.incident.pk, event__in=_CORRECTING)
    if (count := entries.count()) == told.corrections:
        return
    told.corrections = count
    for message in pager.incident.messages.filter(shown__isnull=False):
        with in_language(message.channel.language):
            changes = _corrections(Card.model_validate(message.shown), cards[message.pk])
        if changes:
            pager.page(message, Page.Reason.CORRECTION, " ".join(changes))


def _corrections(shown: Card, card: Card) -> list[str]:
    return [
        _("%(fact)s was given as %(old)s; it is now %(new)s.")
        % {
            "fact": _(name),
            "old": shown.shown_fact(name),
            "new": card.shown_fact(name) or _("not known"),
        }
        for name, was in shown.facts.items()
        if was and was != card.facts.get(name)
    ]
