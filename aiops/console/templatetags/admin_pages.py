from typing import Any

from django import template
from django.db.models import Model
from django.utils.text import capfirst

from aiops.console.empty_lists import NEXT_STEPS

register = template.Library()


@register.filter
def next_step(options: Any) -> object:
    return NEXT_STEPS.get(options.label_lower, "")


@register.filter
def crumbs(parts: list[dict[str, Any]]) -> list[tuple[str, str]]:
    """Without the theme's first part, a Django app, which is not how the sidebar groups pages."""
    links: dict[str, str] = {}
    for part in parts[1:] or parts:
        # A record's name keeps its letter case. That of a settings page repeats its list's.
        title = str(part["title"] if isinstance(part["title"], Model) else capfirst(part["title"]))
        if title.casefold() not in map(str.casefold, links):
            links[title] = part.get("link", "")
    return list(links.items())
