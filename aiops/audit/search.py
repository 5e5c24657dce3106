"""Searches the audit log, for the admin and the API alike."""

import re
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

from django.contrib import admin
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import connection, transaction
from django.db.models import BooleanField, CharField, F, Func, Q, QuerySet, Value
from django.db.models.functions import Cast
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django_filters import FilterSet, filters

from aiops.audit.models import AuditEntry
from aiops.audit.words import spaced

MOST_TERMS = 10
# A word that fills a page from among this many entries needs no index.
RECENT = 10_000

Entries = QuerySet[AuditEntry]
_DAY: dict[str, Any] = {
    # With the year first, no day can be taken for a month.
    "input_formats": ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d"],
    "validators": [MinValueValidator(date(1970, 1, 1)), MaxValueValidator(date(9000, 1, 1))],
    "error_messages": {"invalid": _("Write the date with its year first, as 2026-03-31.")},
}
# Hops along an index from one value to the next, so it costs no more than there are values.
_DISTINCT = """
WITH RECURSIVE hop AS (
    SELECT ''::varchar AS value
  UNION ALL
    SELECT (SELECT min({column}) FROM core_auditentry WHERE {column} > value AND {column} <> '')
    FROM hop WHERE value IS NOT NULL
) SELECT value FROM hop WHERE value <> ''
"""


class AuditSearch(FilterSet):
    q = filters.CharFilter(
        method="with_words", max_length=500, label=_('Words, a "phrase", or #12 for an incident')
    )
    kind = filters.ChoiceFilter(choices=AuditEntry.Kind.choices, label=_("Kind"))
    actor = filters.CharFilter(method="by_actor", label=_("Actor"))
    object_type = filters.CharFilter(method="by_object", label=_("Object type"))
    object_id = filters.CharFilter(method="by_object", label=_("Object id"))
    since = filters.DateFilter(method="from_day", label=_("From"), **_DAY)
    until = filters.DateFilter(method="to_day", label=_("To"), **_DAY)
    before = filters.NumberFilter(
        method="older_than", min_value=0, max_value=2**62, decimal_places=0, label=_("Before entry")
    )

    def __init__(self, data: Any = None, queryset: Any = None, **options: Any) -> None:
        super().__init__(data, AuditEntry.objects.all(), **options)
        self.has_words = False
        # What the search has ruled out by time alone.
        self.not_later = Q()

    def with_words(self, entries: Entries, name: str, text: str) -> Entries:
        for phrase, word in re.findall(r'["“]([^"”]*)["”]|(\S+)', text)[:MOST_TERMS]:
            if re.fullmatch("#[0-9]{1,18}", word):
                entries = entries.filter(incident_id=int(word[1:]))
            elif re.search(r"[^\W_]", phrase or word):
                entries = entries.filter(_contains(phrase or word, whole=bool(phrase)))
                self.has_words = True
        return entries

    def by_actor(self, entries: Entries, name: str, actor: str) -> Entries:
        """With what they did through a token, which is recorded as "ada (token ci)"."""
        wanted = actor.casefold()
        names = [n for n in actors() if wanted in (n.casefold(), n.casefold().partition(" (")[0])]
        return entries.filter(actor__in=names)

    def by_object(self, entries: Entries, name: str, value: str) -> Entries:
        both = [self.form.cleaned_data.get(key) for key in ("object_type", "object_id")]
        if all(both):
            return entries.filter(about(*both)) if name == "object_id" else entries
        return entries.filter(**{name: value})

    def from_day(self, entries: Entries, name: str, day: date) -> Entries:
        return entries.filter(at__gte=_midnight(day))

    def to_day(self, entries: Entries, name: str, day: date) -> Entries:
        self.not_later &= Q(at__lt=_midnight(day + timedelta(days=1)))
        return entries.filter(self.not_later)

    def older_than(self, entries: Entries, name: str, entry_id: Decimal) -> Entries:
        if (mark := AuditEntry.objects.filter(pk=int(entry_id)).only("at").first()) is None:
            return entries.none()
        self.not_later &= Q(at__lte=mark.at)
        return entries.filter(self.not_later, Q(at__lt=mark.at) | Q(pk__lt=mark.pk))

    def newest(self, count: int) -> list[AuditEntry]:
        found = self.qs.order_by("-at", "-pk")
        recent = AuditEntry.objects.filter(self.not_later).order_by("-at")
        edge = self.has_words and recent.values_list("at", flat=True)[RECENT:].first()
        if not edge:
            return list(found[:count])
        if len(rows := list(found.filter(at__gte=edge)[:count])) == count:
            return rows
        # The planner takes two common words for a common pair, and would read the whole log in
        # order of time to look for it. These are rare, so it must go through the index of words.
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET LOCAL enable_seqscan = off")
            unindexed = F("at") + timedelta(0)
            return list(found.order_by(unindexed.desc(), "-pk")[:count])


def about(object_type: str, object_id: str) -> Q:
    """With the parts that are edited on its page, such as a route's levels."""
    found = Q(object_type=object_type, object_id=object_id)
    admin.autodiscover()
    pages: Any = admin.site._registry.values()
    for page in pages:
        if page.opts.label_lower == object_type and re.fullmatch("[0-9]{1,18}", object_id):
            for model, key in page.history_parts():
                present = model._base_manager.filter(**{key: object_id})
                ids = present.values_list(Cast("pk", CharField()))
                ours = Q(object_id__in=ids) | Q(context__part_of=object_id)
                found |= Q(ours, object_type=model._meta.label_lower)
    return found


def actors() -> list[str]:
    return _distinct("actor")


def object_types() -> list[str]:
    return _distinct("object_type")


def _contains(text: str, *, whole: bool) -> Func:
    template = "phraseto_tsquery('simple', %(expressions)s)"
    # Three letters may begin a word, but host-12 must not find host-123.
    if not whole and re.search(r"(?<![^\W_])[a-zA-Z]{3,100}$", text):
        template = f"({template}::text || ':*')::tsquery"
    query = Func(spaced(Value(text)), template=template)
    return Func(
        "words", query, template="%(expressions)s", arg_joiner=" @@ ", output_field=BooleanField()
    )


def _distinct(column: str) -> list[str]:
    with connection.cursor() as cursor:
        cursor.execute(_DISTINCT.format(column=column))
        return [value for (value,) in cursor.fetchall()]


def _midnight(day: date) -> datetime:
    return datetime.combine(day, time.min, timezone.get_current_timezone())
