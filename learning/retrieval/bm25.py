"""Okapi BM25 over an inverted index in PostgreSQL.

The libraries index in one process's memory, and the extensions are not on every PostgreSQL.
"""

import math
from collections import Counter
from collections.abc import Collection as Terms
from collections.abc import Mapping, Sequence

from django.db import connection, transaction

from aiops.core.locks import lock_name
from learning.models import Collection, IndexedText, Posting, TermCount
from learning.retrieval.terms import terms_of

K1 = 1.2
B = 0.75
# Candidates come from the rarest terms, so a search costs the same however common its words are.
POSTINGS_BUDGET = 20_000
CANDIDATES = 200

_COUNT = """
INSERT INTO learning_termcount AS known (collection, term, texts, occurrences)
SELECT %s, * FROM unnest(%s::text[], %s::int[], %s::bigint[])
ON CONFLICT (collection, term) DO UPDATE
SET texts = known.texts + excluded.texts, occurrences = known.occurrences + excluded.occurrences
"""
_CANDIDATES = """
SELECT posting.text_id FROM unnest(%(terms)s::text[], %(weights)s::float[]) AS query(term, weight),
LATERAL (
    SELECT text_id FROM learning_posting
    WHERE collection = %(collection)s AND term = query.term COLLATE "C"
    ORDER BY text_id DESC LIMIT %(budget)s
) posting
GROUP BY 1 ORDER BY sum(query.weight) DESC, 1 DESC LIMIT %(candidates)s
"""


@transaction.atomic(savepoint=False)
def add_texts(collection: Collection, texts: Sequence[str]) -> list[IndexedText]:
    # One writer at a time also makes ids commit in order, which embedding relies on.
    lock_name("retrieval")
    added = IndexedText.objects.bulk_create(
        IndexedText(collection=collection, text=text, terms=terms_of(text)) for text in texts
    )
    with (
        connection.cursor() as cursor,
        cursor.copy("COPY learning_posting (collection, term, text_id) FROM STDIN") as copy,
    ):
        for text in added:
            for term in text.terms:
                copy.write_row((collection.value, term, text.pk))
    _count(collection, added, +1)
    return added


@transaction.atomic
def remove_texts(ids: Sequence[int]) -> None:
    lock_name("retrieval")
    texts = IndexedText.objects.filter(pk__in=ids)
    for text in texts:
        mine = Posting.objects.filter(collection=text.collection, text_id=text.pk)
        mine.filter(term__in=text.terms).delete()
        _count(text.collection, [text], -1)
    texts.delete()


def term_counts(collection: Collection, terms: Terms[str]) -> dict[str, TermCount]:
    """With the whole collection's under "". Empty if no text has any of the terms."""
    counts = TermCount.objects.filter(collection=collection, term__in=["", *terms], texts__gt=0)
    found = {count.term: count for count in counts}
    return found if "" in found and len(found) > 1 else {}


def ranked(collection: Collection, counts: dict[str, TermCount], limit: int) -> list[IndexedText]:
    frequency = dict(counts)
    whole = frequency.pop("")
    weights = {term: idf(whole.texts, count.texts) for term, count in frequency.items()}

    rarest: list[str] = []
    postings = 0
    for count in sorted(frequency.values(), key=lambda count: count.texts):
        postings += count.texts
        if postings <= POSTINGS_BUDGET or not rarest:
            rarest.append(count.term)
    with connection.cursor() as cursor:
        cursor.execute(
            _CANDIDATES,
            {
                "collection": collection.value,
                "terms": rarest,
                "weights": [weights[term] for term in rarest],
                "budget": POSTINGS_BUDGET,
                "candidates": CANDIDATES,
            },
        )
        found = IndexedText.objects.filter(pk__in=[row[0] for row in cursor]).defer("text")
    usual_length = whole.occurrences / whole.texts
    return sorted(found, key=lambda t: (-score(t.terms, weights, usual_length), -t.pk))[:limit]


def idf(texts: int, texts_with_term: int) -> float:
    return math.log(1 + (texts - texts_with_term + 0.5) / (texts_with_term + 0.5))


def score(terms: Mapping[str, int], weights: Mapping[str, float], usual_length: float) -> float:
    damping = K1 * (1 - B + B * sum(terms.values()) / usual_length)
    return sum(
        weights[term] * count * (K1 + 1) / (count + damping)
        for term, count in terms.items()
        if term in weights
    )


def _count(collection: str, texts: Sequence[IndexedText], sign: int) -> None:
    having: Counter[str] = Counter({"": len(texts)})
    occurrences: Counter[str] = Counter()
    for text in texts:
        having.update(text.terms.keys())
        occurrences.update(text.terms)
    occurrences[""] = occurrences.total()
    columns = [[sign * counts[term] for term in having] for counts in (having, occurrences)]
    with connection.cursor() as cursor:
        cursor.execute(_COUNT, [str(collection), list(having), *columns])
