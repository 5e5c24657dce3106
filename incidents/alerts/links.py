"""The runbook and the dashboard that an alert's author has pointed to."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from urllib.parse import urlsplit

from django.utils.translation import gettext_noop

from incidents.alerts.models import Alert

# Cards have little room, and an address that was cut leads nowhere.
_LONGEST = 1000
_ANNOTATIONS = {
    gettext_noop("Runbook"): "runbook_url",
    gettext_noop("Dashboard"): "dashboard_url",
}


def links_of(alerts: Iterable[Alert]) -> dict[str, str]:
    """By their English names. Of each kind, that of the first alert which has one."""
    links: dict[str, str] = {}
    for alert in alerts:
        links = dict(_links(alert)) | links
    return {name: links[name] for name in _ANNOTATIONS if name in links}


def _links(alert: Alert) -> Iterator[tuple[str, str]]:
    for name, key in _ANNOTATIONS.items():
        given = alert.annotations.get(key), alert.labels.get(key), alert.links.get(name)
        # Templates put label values into addresses as they are.
        urls = (it.strip().replace(" ", "%20") for it in given if it)
        if url := next(filter(_is_plain_web_address, urls), ""):
            yield name, url


def _is_plain_web_address(url: str) -> bool:
    """A browser goes to the very host that it seems to name."""
    if len(url.encode()) <= _LONGEST and url.isprintable() and "\\" not in url:
        with suppress(ValueError):
            parts = urlsplit(url)
            disguised = "@" in parts.netloc or "%" in parts.netloc
            return parts.scheme in ("http", "https") and bool(parts.hostname) and not disguised
    return False
