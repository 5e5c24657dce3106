"""Tells the channels that were paged what has since been found, or corrected by a person."""

from django.utils.translation import gettext as _

from aiops.audit.models import AuditEntry
from aiops.connectors.cards import Card, Phase
from aiops.core.language import in_language
from incidents.notify.escalation import Pager
from incidents.notify.models import Announcement, Channel, Page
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


def send_first_cause(pager: Pager, cards: dict[int, Card]) -> None:
    """A page that went out before the look has none. Cards and webhooks follow by themselves."""
    for message in pager.rung().filter(shown__isnull=False).select_related("channel"):
        card, channel = cards[message.pk], message.channel
        is_news = card.cause and card.phase is Phase.OPEN
        if not is_news or Card.model_validate(message.shown).cause or message.pages.waiting():
            continue
        if channel.kind == Channel.Kind.PAGERDUTY or _is_email(channel):
            with in_language(channel.language):
                pager.page(message, Page.Reason.CORRECTION, _("A cause was found."), quiet=True)


def _is_email(channel: Channel) -> bool:
    """Any other service of Apprise's may wake somebody a second time."""
    return channel.kind == Channel.Kind.APPRISE and channel.secrets()["url"].startswith("mailto")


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
