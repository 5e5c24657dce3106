"""Email, DingTalk, WeCom, Telegram, Teams and the rest. Nothing sent can be edited."""

import logging
import threading
from collections import Counter
from collections.abc import Callable
from contextvars import copy_context
from functools import partial
from urllib.parse import unquote

import apprise
import re2
from django.utils.translation import gettext as _
from pydantic import field_validator

from aiops.connectors import sending
from aiops.connectors.cards import Phase, clip
from aiops.connectors.deadlines import aside
from aiops.connectors.errors import ConnectorError
from aiops.connectors.guard import current_guard
from aiops.core.types import Schema
from incidents.notify.models import Channel
from incidents.notify.transports.base import Update

# Its log can hold parts of the URL. What went wrong is taken from the result instead.
logging.getLogger("apprise").propagate = False

_ASSET = apprise.AppriseAsset(
    app_id="AIOps",
    app_desc="AIOps",
    async_mode=False,
    # Following a 301 or 302 drops the page, and the 200 that comes next would count as delivery.
    http_redirects=False,
    # Its own time limit runs each call in one small pool, which a few hung channels would fill.
    service_timeout=0,
)
_TYPES = {"critical": apprise.NotifyType.FAILURE, "warning": apprise.NotifyType.WARNING}
# What some service would turn into a mention or a disguised link, even in plain text.
_MARKUP = re2.compile(r"(?i)\B@\w|<(?:[!@#]|at\b|a\b|https?:)|\]\(")
# A call cannot be cut short, so one that outlasts its time keeps its thread. By channel.
_under_way: Counter[int] = Counter()
_counting = threading.Lock()
_MOST_UNDER_WAY = 12


class Secrets(Schema):
    url: str

    @field_validator("url")
    @classmethod
    def _known_to_apprise(cls, url: str) -> str:
        if apprise.Apprise.instantiate(url.strip()) is None:
            raise ValueError(
                _("Apprise does not understand it; one is mailtos://user:password@host")
            )
        return url.strip()


def deliver(channel: Channel, secrets: Secrets, update: Update) -> str:
    _in_time(channel.pk, lambda: _notify(secrets, update))
    return ""


def _in_time(channel_id: int, send: Callable[[], None]) -> None:
    limit = 2 * sending.TIMEOUT_SECONDS

    def count_off(_outcome: object) -> None:
        with _counting:
            _under_way[channel_id] -= 1

    with _counting:
        if _under_way[channel_id] >= _MOST_UNDER_WAY:
            raise ConnectorError(_("It has yet to answer the earlier tries."))
        _under_way[channel_id] += 1
    outcome = aside(partial(copy_context().run, send))
    outcome.add_done_callback(count_off)
    try:
        outcome.result(limit)
    except TimeoutError:
        raise ConnectorError(_("No answer within %(limit)g s.") % {"limit": limit}) from None


def _notify(secrets: Secrets, update: Update) -> None:
    card, sender = update.card, apprise.Apprise(secrets.url, asset=_ASSET)
    for service in sender:
        # The link comes early, so that it survives in a service for short messages.
        if service.overflow_mode == apprise.OverflowMode.UPSTREAM:
            service.overflow_mode = apprise.OverflowMode.TRUNCATE
    closed = card.phase is Phase.CLOSED
    state = _("resolved") if closed else _(card.severity)
    with sender.notify(
        title=_inert(f"[{state}] {card.title}"),
        body=f"{card.url}\n\n{_inert(card.as_text(clip(update.news)))}",
        body_format=apprise.NotifyFormat.TEXT,
        notify_type=apprise.NotifyType.SUCCESS
        if closed
        else _TYPES.get(card.severity, apprise.NotifyType.INFO),
    ) as result:
        if not result:
            _mask_parts_of(secrets.url)
            said = " ".join(entry.message for entry in result.logs())
            raise ConnectorError(said or _("Apprise could not deliver it."))


def _mask_parts_of(url: str) -> None:
    """An error names the topic or the device, which is all that it takes to read or send pages."""
    for part in re2.split(r"[?&]\w+=|[/:@#,\s]", url.partition("://")[2]):
        for spelling in (part, unquote(part), part.lower()):
            current_guard().note(spelling)


def _inert(text: str) -> str:
    """Break the markup with a space of no width."""
    return _MARKUP.sub(lambda found: f"{found[0][0]}\u200b{found[0][1:]}", text)
