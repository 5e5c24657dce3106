"""A report as a file, for someone who has no login."""

from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote, urljoin

from django.conf import settings
from django.contrib.staticfiles import finders
from django.template.loader import render_to_string
from django.utils.safestring import mark_safe
from django.utils.translation import gettext as _

from learning.models import Report
from learning.rendering import safe_markdown
from learning.reports.charts import Drawing, figure, sparkline, values_of
from learning.reports.document import Fact, Part, parts_of, subtitle_of, title_of
from learning.sections import literal

_STYLES = ("console/base.css", "console/learning.css")


def html_of(report: Report) -> str:
    context = {
        "title": title_of(report),
        "subtitle": subtitle_of(report),
        "parts": parts_of(report),
        "site": settings.PUBLIC_URL,
        "styles": mark_safe(
            "".join(Path(str(finders.find(it))).read_text("utf-8") for it in _STYLES)
        ),
    }
    return render_to_string("reports/export.html", context)


def markdown_of(report: Report) -> str:
    blocks = [f"# {literal(title_of(report))}", literal(subtitle_of(report))]
    for part in parts_of(report):
        blocks += [] if part.is_empty else _blocks(part)
    return "\n\n".join(filter(None, blocks)) + "\n"


def _blocks(part: Part) -> Iterator[str]:
    yield f"## {literal(part.heading)}"
    yield safe_markdown(part.text) if part.words else part.text
    if part.byline:
        yield f"*{literal(part.byline)}*"
    if part.drawing:
        yield _chart(part.drawing)
    for listed in part.lists:
        if listed.heading:
            yield f"### {literal(listed.heading)}"
        yield "\n".join(map(_item, listed.facts))


def _item(fact: Fact) -> str:
    text = literal(fact.text)
    if fact.url:
        address = quote(urljoin(settings.PUBLIC_URL, fact.url), safe=":/?#&=%@+,;")
        text = f"[{text}]({address})"
    label = f"**{literal(fact.label)}:**" if fact.label else ""
    return " ".join(filter(None, ["-", label, text, fact.by and f"({literal(fact.by)})"]))


def _chart(drawing: Drawing) -> str:
    """Markdown can hold no picture of its own, so each curve is a row of bars."""
    chart = drawing.chart
    span = f"{drawing.since:%H:%M}–{drawing.until:%H:%M %Z}"
    rows = [f"> {literal(chart.caption)} ({span})", ">"]
    for curve in chart.curves:
        values = values_of(curve)
        low, high = (figure(it, chart.unit) for it in (min(values), max(values)))
        extent = _("%(name)s, between %(low)s and %(high)s") % {
            "name": curve.label,
            "low": low,
            "high": high,
        }
        rows.append(f"> - `{sparkline(curve)}` {literal(extent)}")
    return "\n".join(rows)
