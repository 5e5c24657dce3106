"""PagerDuty's Events API v2, with one dedup key for each incident."""

from datetime import timedelta

from django.utils.translation import gettext as _
from pydantic import Field

from aiops.connectors import sending
from aiops.connectors.cards import Phase, clip
from aiops.core.secrets import hash_token
from aiops.core.types import JsonObject, Schema
from incidents.notify.models import Channel
from incidents.notify.transports.base import Update

_ADDRESS = "https://events.pagerduty.com"
_STILL_RINGING = timedelta(minutes=2)


class Secrets(Schema):
    routing_key: str = Field(pattern=r"^\w{32}$")
    # Of the webhook subscription through which acknowledgements and resolves come back.
    webhook_secret: str = ""


def deliver(channel: Channel, secrets: Secrets, update: Update) -> str:
    # The incident's address tells it from those of another installation.
    dedup_key = update.reference or f"aiops-{hash_token(update.card.url)[:32]}"
    url = f"{(channel.address or _ADDRESS).rstrip('/').removesuffix('/v2/enqueue')}/v2/enqueue"
    for action in _actions(update):
        event = {"routing_key": secrets.routing_key, "event_action": action, "dedup_key": dedup_key}
        sending.send("POST", url, json=event | (_details(update) if action == "trigger" else {}))
    return dedup_key


def _actions(update: Update) -> list[str]:
    phase, was = update.card.phase, update.shown.phase if update.shown else None
    if phase is Phase.CLOSED:
        return ["resolve"]
    actions = []
    # A trigger on an open alert wakes nobody, and it may have been acknowledged over there.
    is_quiet = was is Phase.ACKNOWLEDGED or update.quiet_for > _STILL_RINGING
    if update.rings and is_quiet and was in (Phase.OPEN, Phase.ACKNOWLEDGED):
        actions.append("resolve")
    if update.rings or was is None or (update.news and was is not Phase.CLOSED):
        actions.append("trigger")
    if phase is Phase.ACKNOWLEDGED:
        actions.append("acknowledge")
    return actions


def _details(update: Update) -> JsonObject:
    card = update.card
    said = [card.title, card.cause, *update.news.splitlines()]
    return {
        "payload": {
            "summary": clip(" - ".join(filter(None, said)), 1024),
            "source": card.facts.get("Affected service") or "AIOps",
            "severity": card.severity,
            "custom_details": {
                **dict(card.opening()),
                _("Status"): card.status,
                **card.shown_facts(),
                **dict(card.details()),
            },
        },
        "links": [{"href": url, "text": label} for label, url in card.shown_links()],
        "client": "AIOps",
        "client_url": card.url,
    }
