import json
import re
from datetime import datetime, timedelta
from itertools import dropwhile
from typing import Any
from zlib import crc32

from django import template
from django.utils import timezone
from django.utils.html import format_html
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from aiops.console.waterfall import bars
from aiops.core.language import actor_name, failure_mode_name
from aiops.core.units import shown
from incidents.alerts.links import link_title
from incidents.evidence.columns import column_name
from incidents.facts.rules import value_name

register = template.Library()
register.filter(actor_name)
register.filter(column_name)
register.filter(link_title)
register.filter(shown)
register.filter(failure_mode_name)
register.filter("trace_bars", bars)
register.filter("value_name", value_name)

_TONES = {
    "bad": "critical escalated firing fails failed failing refuted conflict high error denied "
    "undo_failed undo_unknown uncertain rejected",
    "warn": "warning rca_ready unknown stale medium waiting pending best_effort "
    "insufficient_evidence expired undone held doubtful likely lead",
    "good": "resolved holds passed confirmed sent done succeeded approved verified low",
    "busy": "detected triaging investigating remediating verifying running watching",
}
TONE_OF = {word: tone for tone, words in _TONES.items() for word in words.split()}
# The states that no model has a label for.
_LABELS = {
    "cleared": gettext_lazy("Cleared"),
    "conflict": gettext_lazy("Conflict"),
    "failing": gettext_lazy("Failing"),
    "relapse": gettext_lazy("Relapse"),
    "second_fault": gettext_lazy("Second fault"),
    "sent": gettext_lazy("Sent"),
    "stale": gettext_lazy("Stale"),
    "waiting": gettext_lazy("Waiting"),
    "withdrawn": gettext_lazy("Withdrawn"),
}


@register.simple_block_tag
def live(content: str, name: str) -> str:
    """A part of the page that each poll replaces, if its digest has changed."""
    return format_html(
        '<div class="live" id="live-{}" data-digest="{}" hx-swap-oob="true">{}</div>',
        name,
        crc32(content.encode()),
        content,
    )


@register.filter
def tone(word: Any) -> str:
    return TONE_OF.get(str(word).lower(), "plain")


@register.filter
def badge(word: Any, label: str = "") -> str:
    text = label or _LABELS.get(str(word)) or str(word).replace("_", " ").capitalize()
    return format_html('<span class="badge {}">{}</span>', tone(word), text)


@register.filter
def at(moment: datetime | None) -> str:
    """In the reader's time zone. The browser leaves out the date if it is today's."""
    return _time(moment, "")


@register.filter
def ago(moment: datetime | None) -> str:
    """The browser rewrites it as "5 min ago" or "in 5 min", and keeps that current."""
    return _time(moment, "data-relative")


@register.filter
def with_time(sentence: str, moment: datetime) -> str:
    """Fills the `%(when)s` of a sentence as `ago` would."""
    before, _placeholder, after = sentence.partition("%(when)s")
    return format_html("{}{}{}", before, ago(moment), after)


@register.filter
def span(duration: timedelta | None) -> str:
    if duration is None:
        return "–"
    hours, seconds = divmod(duration.seconds, 3600)
    counts = [duration.days, hours, *divmod(seconds, 60)]
    # Translators: short forms of a number of days, hours, minutes and seconds.
    units = [_("%(n)dd"), _("%(n)dh"), _("%(n)dm"), _("%(n)ds")]
    parts = list(dropwhile(lambda part: not part[0], zip(counts, units, strict=True)))
    if duration < timedelta(seconds=1):
        return "<" + units[-1] % {"n": 1}
    return " ".join(unit % {"n": count} for count, unit in parts[:2] if count)


@register.filter
def percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.0%}"


@register.filter
def indented(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False).replace("\\n", "\n")


@register.filter
def pairs(mapping: dict[str, Any]) -> list[tuple[str, Any]]:
    """In a template, `mapping.items` would find a label that is called "items"."""
    return sorted(mapping.items())


@register.filter
def with_commands(advice: str) -> list[tuple[str, bool]]:
    """Its pieces, each with whether it stood in backticks."""
    pieces = re.split(r"`([^`]+)`", advice)
    return [(piece, bool(place % 2)) for place, piece in enumerate(pieces) if piece]


@register.filter
def is_web_address(url: str) -> bool:
    return url.lower().startswith(("http://", "https://"))


def _time(moment: datetime | None, attribute: str) -> str:
    if not moment:
        return ""
    shown = f"{timezone.localtime(moment):%Y-%m-%d %H:%M:%S %Z}"
    return format_html('<time datetime="{}" {}>{}</time>', moment.isoformat(), attribute, shown)
