import json
from datetime import datetime, timedelta
from typing import Any
from zlib import crc32

from django import template
from django.utils.html import format_html

from aiops.core.durations import format_duration

register = template.Library()

_TONES = {
    "bad": "critical escalated firing fails failed failing refuted conflict high error denied "
    "undo_failed undo_unknown uncertain",
    "warn": "warning rca_ready unknown stale medium waiting pending best_effort "
    "insufficient_evidence expired undone held",
    "good": "resolved holds passed confirmed sent done succeeded approved verified low",
    "busy": "detected triaging investigating remediating verifying running",
}
TONE_OF = {word: tone for tone, words in _TONES.items() for word in words.split()}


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
    label = label or str(word).replace("_", " ").capitalize()
    return format_html('<span class="badge {}">{}</span>', tone(word), label)


@register.filter
def at(moment: datetime | None) -> str:
    """The browser rewrites it in the reader's time zone."""
    return _time(moment, "")


@register.filter
def ago(moment: datetime | None) -> str:
    """The browser rewrites it as "5 min ago" or "in 5 min", and keeps that current."""
    return _time(moment, "data-relative")


@register.filter
def span(duration: timedelta | None) -> str:
    if duration is None:
        return "–"
    seconds = duration.total_seconds()
    if seconds < 1:
        return "<1s"
    precision = 1 if seconds < 3600 else 60 if seconds < 86400 else 3600
    return format_duration(timedelta(seconds=seconds // precision * precision))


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
def is_web_address(url: str) -> bool:
    return url.lower().startswith(("http://", "https://"))


def _time(moment: datetime | None, attribute: str) -> str:
    if not moment:
        return ""
    shown = f"{moment:%Y-%m-%d %H:%M:%S %Z}"
    return format_html('<time datetime="{}" {}>{}</time>', moment.isoformat(), attribute, shown)
