"""Tells the channels that were paged what has since been found, or corrected by a person."""

from django.utils.translation import gettext as _

from aiops.connectors.cards import Card, Phase
from aiops.core.language import in_language
from incidents.notify.escalation import Pager
from incidents.notify.models import Channel, Page


def send_corrections(pager: Pager, cards: dict[int, Card]) -> None:
    if pager.corrections == pager.told.corrections:
        return
    pager.told.corrections = pager.corrections
    for message in filter(lambda it: it.shown, pager.messages.values()):
        with in_language(message.channel.language):
            changes = _corrections(Card.model_validate(message.shown), cards[message.channel_id])
        if changes:
            pager.page(message, Page.Reason.CORRECTION, " ".join(changes))


def send_first_cause(pager: Pager, cards: dict[int, Card]) -> None:
    """A page that went out before the look has none. Cards and webhooks follow by themselves."""
    for message in filter(lambda it: it.shown, pager.rung()):
        card, channel = cards[message.channel_id], message.channel
        is_news = card.cause and card.phase is Phase.OPEN
        if not is_news or Card.model_validate(message.shown).cause or pager.waiting(message):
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
