"""Embeds indexed texts in the background, and finds the nearest ones with HNSW."""

from dataclasses import dataclass
from datetime import timedelta

from django.db import connection, transaction
from django.db.models.functions import Cast
from pgvector import HalfVector
from pgvector.django import CosineDistance, HalfVectorField

from aiops.connectors.embeddings import Embedder, embedder
from aiops.connectors.errors import ConnectorError
from aiops.core.locks import lock_name
from aiops.jobs import queue
from aiops.jobs.queue import JobKind, Queue
from learning.models import Collection, Embedding, EmbeddingSpace, IndexedText
from learning.retrieval.terms import is_latin

EMBED = JobKind("retrieval.embed", Queue.INVESTIGATION, every=timedelta(seconds=20))

BATCH = 100
# The most that pgvector indexes. Models this large put what matters first, so the rest is cut.
MAX_DIMENSIONS = 4000
# Many equal vectors link only to each other in HNSW, and a search that meets them ends there.
MOST_EQUAL = 3
_EQUAL = 0.9999


@dataclass(frozen=True)
class QueryVector:
    space: EmbeddingSpace
    values: list[float]

    def nearest(self, collection: Collection, limit: int) -> dict[int, float]:
        """Text id to cosine, nearest first."""
        sized = Cast("vector", HalfVectorField(dimensions=self.space.dimensions))
        rows = (
            Embedding.objects.filter(space=self.space, collection=collection)
            .annotate(distance=CosineDistance(sized, HalfVector(self.values)))
            .order_by("distance")
            .values_list("text_id", "distance")
        )
        return {text_id: 1 - distance for text_id, distance in rows[:limit]}


def query_vector(text: str) -> QueryVector | None:
    """None if no vector could be compared with it. Raises ConnectorError if the model fails."""
    model = embedder()
    if model is None or not _understands(model, text):
        return None
    space = EmbeddingSpace.objects.filter(identity=model.identity).first()
    return QueryVector(space, _embed(model, [text], space)[0]) if space else None


def embed_new_texts() -> None:
    """After a change of model this goes through every text again, and then drops the old."""
    model = embedder()
    if model is None:
        return
    space = EmbeddingSpace.objects.filter(identity=model.identity).first()
    done = space.embedded_up_to if space else 0
    batch = list(IndexedText.objects.filter(pk__gt=done).order_by("pk").defer("terms")[:BATCH])
    if not batch:
        for old in EmbeddingSpace.objects.exclude(identity=model.identity):
            _drop_space(old)
        return
    space = space or create_space(model.identity, len(_embed(model, ["disk"], None)[0]))
    readable = [text for text in batch if _understands(model, text.text)]
    vectors = _embed(model, [text.text for text in readable], space)
    _store(space, dict(zip(readable, vectors, strict=True)), up_to=batch[-1].pk)
    queue.enqueue(EMBED)


@transaction.atomic
def create_space(identity: str, dimensions: int) -> EmbeddingSpace:
    space = EmbeddingSpace.objects.create(identity=identity, dimensions=dimensions)
    with connection.cursor() as cursor:
        cursor.execute("SET CONSTRAINTS ALL IMMEDIATE")
        for collection in Collection:
            # An index needs one size, and a filter applied after it would lose hits.
            cursor.execute(
                f"CREATE INDEX IF NOT EXISTS {_index_name(space, collection)} ON learning_embedding"
                f" USING hnsw ((vector::halfvec({dimensions:d})) halfvec_cosine_ops)"
                f" WHERE space_id = {space.pk:d} AND collection = '{collection}'"
            )
    return space


@transaction.atomic
def _store(space: EmbeddingSpace, vectors: dict[IndexedText, list[float]], up_to: int) -> None:
    lock_name("retrieval")
    queue.hold_lease()
    remaining = set(IndexedText.objects.filter(pk__in=[text.pk for text in vectors]).only("pk"))
    for text, vector in vectors.items():
        nearest = QueryVector(space, vector).nearest(Collection(text.collection), MOST_EQUAL)
        if text in remaining and sum(cosine >= _EQUAL for cosine in nearest.values()) < MOST_EQUAL:
            Embedding.objects.create(
                space=space, text=text, collection=text.collection, vector=HalfVector(vector)
            )
    EmbeddingSpace.objects.filter(pk=space.pk).update(embedded_up_to=up_to)


@transaction.atomic
def _drop_space(space: EmbeddingSpace) -> None:
    with connection.cursor() as cursor:
        for collection in Collection:
            cursor.execute(f"DROP INDEX IF EXISTS {_index_name(space, collection)}")
    space.delete()


def _embed(model: Embedder, texts: list[str], space: EmbeddingSpace | None) -> list[list[float]]:
    vectors = [vector[:MAX_DIMENSIONS] for vector in model.embed(texts)]
    if space and any(len(vector) != space.dimensions for vector in vectors):
        raise ConnectorError(f"{space} no longer gives {space.dimensions} dimensions.")
    return vectors


def _understands(model: Embedder, text: str) -> bool:
    """To an English model, any two Chinese texts look the same."""
    return model.multilingual or is_latin(text)


def _index_name(space: EmbeddingSpace, collection: Collection) -> str:
    return f"embedding_hnsw_{space.pk:d}_{collection}"
