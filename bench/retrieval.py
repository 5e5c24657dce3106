"""Tier 2 retrieval time over a large corpus, with embedding left aside.

    DATABASE_URL=... python -m bench.retrieval [--incidents 100000]

It works in a database of its own beside that one, and drops it. Incidents are made up: one to four
alerts from 240 names on 2,000 services, both skewed, and a fifth in Chinese. A text's vector is
the sum of fixed random vectors of its terms, so that like texts cluster as they do under a model.
All entries are in one collection, which is the slowest case. Timed is `resemblances`: BM25, HNSW,
fusion, the gate and loading the entries. Recall is that of HNSW against an exact scan.
"""

import json
import os
import random
import statistics
import time
from functools import cache
from itertools import product
from zlib import crc32

import click
import django
import numpy as np

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "aiops.settings")
django.setup()

from django.db import connection, transaction  # noqa: E402
from pgvector import HalfVector  # noqa: E402

from aiops.core import clock  # noqa: E402
from incidents.models import Incident  # noqa: E402
from learning.models import Collection, CorpusEntry, EmbeddingSpace  # noqa: E402
from learning.retrieval import bm25, vectors  # noqa: E402
from learning.retrieval.search import DEPTH, Query  # noqa: E402
from learning.retrieval.terms import terms_of  # noqa: E402
from learning.similar import resemblances  # noqa: E402

DIMENSIONS = 384
SUBJECTS = "Cpu Memory Disk Inode Latency Error Queue Pool Replica Lock Packet Certificate"
PLACES = "Host Pod Node Database Gateway"
STATES = "High Exhausted Degraded Growing"
NAMES = ["".join(parts) for parts in product(PLACES.split(), SUBJECTS.split(), STATES.split())]
CHINESE = ["内存使用率过高", "磁盘空间不足", "接口延迟过高", "连接池耗尽", "消息队列积压"]


def symptoms(chance: random.Random) -> str:
    def skewed(count: int) -> int:
        return int(count * chance.random() ** 3)

    lines = []
    for _ in range(chance.randint(1, 4)):
        name, service = NAMES[skewed(len(NAMES))], f"svc{skewed(2000)}"
        english = f"{service} has been over its threshold on node{chance.randrange(500)}"
        lines.append(
            f"{name} {service} {chance.choice(CHINESE) if chance.random() < 0.2 else english}"
        )
    return "\n".join(lines)


@cache
def direction(term: str) -> np.ndarray:
    return np.random.default_rng(crc32(term.encode())).standard_normal(DIMENSIONS)


def embedded(text: str) -> list[float]:
    vector = sum(direction(term) for term in terms_of(text))
    return (vector / np.linalg.norm(vector)).tolist()


def fill(count: int, chance: random.Random) -> EmbeddingSpace:
    now = clock.now()
    for start in range(0, count, 5000):
        texts = [symptoms(chance) for _ in range(min(5000, count - start))]
        indexed = bm25.add_texts(Collection.PROVEN, texts)
        incidents = Incident.objects.bulk_create(
            Incident(title=text, status="resolved", created_at=now, status_since=now)
            for text in texts
        )
        CorpusEntry.objects.bulk_create(
            CorpusEntry(incident=incident, indexed=text, proven=True)
            for incident, text in zip(incidents, indexed, strict=True)
        )
    with transaction.atomic(), connection.cursor() as cursor:
        # Building the index over loaded rows is far quicker than growing it; the space will be 1.
        cursor.execute("SELECT id, text FROM learning_indexedtext")
        rows = cursor.fetchall()
        with cursor.copy(
            "COPY learning_embedding (space_id, text_id, collection, vector) FROM STDIN"
        ) as copy:
            for pk, text in rows:
                copy.write_row((1, pk, "proven", HalfVector(embedded(text)).to_text()))
        cursor.execute("SET LOCAL maintenance_work_mem = '1GB'")
        space = vectors.create_space("made up", DIMENSIONS)
    with connection.cursor() as cursor:
        cursor.execute("VACUUM ANALYZE")
    return space


@transaction.atomic
def recall(vector: vectors.QueryVector) -> float:
    found = vector.nearest(Collection.PROVEN, DEPTH)
    with connection.cursor() as cursor:
        cursor.execute("SET LOCAL enable_indexscan = off")
    last = min(vector.nearest(Collection.PROVEN, DEPTH).values())
    return sum(cosine >= last for cosine in found.values()) / DEPTH


@click.command()
@click.option("--incidents", default=100_000)
@click.option("--queries", default=300)
def main(incidents: int, queries: int) -> None:
    chance, own_name = random.Random(0), connection.settings_dict["NAME"]
    connection.settings_dict["TEST"]["NAME"] = "aiops_bench_retrieval"
    connection.creation.create_test_db(verbosity=0, autoclobber=True, serialize=False)
    try:
        space = fill(incidents, chance)
        milliseconds, asked = [], []
        for text in (symptoms(chance) for _ in range(queries)):
            asked.append(vectors.QueryVector(space, embedded(text)))
            began = time.perf_counter()
            assert resemblances(Collection.PROVEN, Query(terms_of(text), asked[-1]))
            milliseconds.append((time.perf_counter() - began) * 1000)
        cuts = statistics.quantiles(milliseconds, n=100)
        figures = {"p50_ms": cuts[49], "p95_ms": cuts[94], "p99_ms": cuts[98]}
        figures["hnsw_recall"] = statistics.mean(map(recall, asked[:30]))
        click.echo(
            json.dumps({"incidents": incidents} | {k: round(v, 2) for k, v in figures.items()})
        )
    finally:
        connection.creation.destroy_test_db(own_name, verbosity=0)


if __name__ == "__main__":
    main()
