import re

from django import template
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString

from aiops.queries.knowledge import documents_cited_in
from learning.rendering import excerpt

register = template.Library()
register.filter(excerpt)


@register.filter
def cited(said: str | list[str]) -> SafeString:
    """Each citation of a document that is still there becomes a link to its passage."""
    text = said if isinstance(said, str) else ", ".join(said)
    urls = {each.name: each.get_absolute_url() for each in documents_cited_in(text)}
    if not urls:
        return escape(text)
    names = "|".join(map(re.escape, sorted(urls, key=len, reverse=True)))
    html, end = escape(""), 0
    for found in re.finditer(rf"(?<![A-Za-z0-9_/.-])({names})#(\d+)", text):
        link = text[end : found.start()], urls[found[1]], found[2], found[0]
        html, end = html + format_html('{}<a href="{}#passage-{}">{}</a>', *link), found.end()
    return html + escape(text[end:])
