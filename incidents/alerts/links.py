"""The runbook and the dashboard that an alert's author has pointed to."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from urllib.parse import urlsplit

from django.utils.translation import gettext, gettext_noop

from aiops.core.types import JsonObject
from incidents.alerts.models import Alert

# Cards have little room, and an address that was cut leads nowhere.
_LONGEST = 1000
_ANNOTATIONS = {
    gettext_noop("Runbook"): "runbook_url",
    gettext_noop("Dashboard"): "dashboard_url",
}
# What the senders' adapters call their links. A generic source's are named by the site.
_OWN_TITLES = {
    *_ANNOTATIONS,
    gettext_noop("Source"),
    gettext_noop("Panel"),
    gettext_noop("Silence"),
    gettext_noop("Monitored address"),
}


def link_title(name: str) -> str:
    return gettext(name) if name in _OWN_TITLES else name


def _only(column: str, keys: Iterable[str]) -> str:
    pairs = ", ".join(f"'{key}', {column} -> '{key}'" for key in keys)
    return f"jsonb_build_object({pairs}) AS {column}"


# The parts of an alert that its links come from, in SQL.
LINK_COLUMNS = ", ".join(
    _only(column, _ANNOTATIONS if column == "links" else _ANNOTATIONS.values())
    for column in ("annotations", "labels", "links")
)


def agreed_links(rows: Iterable[JsonObject]) -> dict[str, str] | None:
    """From rows of `LINK_COLUMNS`. None if it matters which alert leads."""
    found = {tuple(_links(row["annotations"], row["labels"], row["links"])) for row in rows}
    return None if len(found) > 1 else dict(next(iter(found), ()))


def links_of(alerts: Iterable[Alert]) -> dict[str, str]:
    """By their English names. Of each kind, that of the first alert which has one."""
    links: dict[str, str] = {}
    for alert in alerts:
        links = dict(_links(alert.annotations, alert.labels, alert.links)) | links
    return {name: links[name] for name in _ANNOTATIONS if name in links}


def _links(
    annotations: JsonObject, labels: JsonObject, links: JsonObject
) -> Iterator[tuple[str, str]]:
    for name, key in _ANNOTATIONS.items():
        given = annotations.get(key), labels.get(key), links.get(name)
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
