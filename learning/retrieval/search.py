"""Hybrid search: reciprocal rank fusion orders, and similarity gates."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from django.db import OperationalError, connection, transaction

from aiops.connectors.errors import ConnectorError
from learning.models import Collection
from learning.retrieval import bm25
from learning.retrieval.terms import overlap, terms_of
from learning.retrieval.vectors import QueryVector, query_vector

logger = logging.getLogger(__name__)

DEPTH = 20
FUSION_K = 60
# Unrelated alerts score about 0.1 to 0.2, and the same fault in other words about 0.5.
COSINE_GATE = 0.45
LEXICAL_GATE = 0.3
BM25_TIMEOUT = "5s"


@dataclass(frozen=True)
class Query:
    terms: Counter[str]
    vector: QueryVector | None

    @classmethod
    def of(cls, text: str) -> "Query":
        try:
            vector = query_vector(text)
        except ConnectorError as error:
            logger.warning("Searching by words alone: %s", error)
            vector = None
        return cls(terms_of(text), vector)


@dataclass(frozen=True)
class Hit:
    text_id: int
    fused: float
    similarity: float
    by_meaning: bool
    shared_terms: int

    @property
    def gate(self) -> float:
        return COSINE_GATE if self.by_meaning else LEXICAL_GATE


def search(collection: Collection, query: Query, depth: int = DEPTH) -> list[Hit]:
    """Best first, and not yet gated. Either half of the search is enough."""
    by_words = _by_words(collection, query, depth)
    cosines = query.vector.nearest(collection, depth) if query.vector else {}
    return [
        Hit(
            text_id,
            fused,
            similarity=cosines.get(text_id, overlap(query.terms, by_words.get(text_id, ()))),
            by_meaning=text_id in cosines,
            shared_terms=len(query.terms.keys() & by_words.get(text_id, ())),
        )
        for text_id, fused in fuse([list(by_words), list(cosines)])
    ]


def fuse(rankings: Iterable[Sequence[int]]) -> list[tuple[int, float]]:
    scores: dict[int, float] = defaultdict(float)
    for ranking in rankings:
        for rank, item in enumerate(ranking, start=1):
            scores[item] += 1 / (FUSION_K + rank)
    return sorted(scores.items(), key=lambda pair: (-pair[1], -pair[0]))


def _by_words(collection: Collection, query: Query, depth: int) -> dict[int, list[str]]:
    try:
        if not (counts := bm25.term_counts(collection, query.terms)):
            return {}
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SELECT set_config('statement_timeout', %s, true)", [BM25_TIMEOUT])
            return {t.pk: list(t.terms) for t in bm25.ranked(collection, counts, depth)}
    except OperationalError as error:
        logger.warning("Searching by meaning alone: %s", error)
        return {}
