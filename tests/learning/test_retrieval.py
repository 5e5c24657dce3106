import math
from zlib import crc32

import pytest
from django.db import OperationalError, connection
from django.test.utils import CaptureQueriesContext
from hypothesis import given
from hypothesis import strategies as st

from aiops.connectors.embeddings import embedder
from aiops.connectors.errors import ConnectorError
from aiops.connectors.models import Connection
from aiops.core.roles import SYSTEM
from aiops.jobs import queue
from learning import knowledge
from learning.models import Collection, Embedding, EmbeddingSpace, Posting, TermCount
from learning.retrieval import bm25, vectors
from learning.retrieval.search import Hit, Query, fuse, search
from learning.retrieval.terms import terms_of
from learning.symptoms import same_symptom
from tests.support.jobs import run_jobs
from tests.support.models import Http, serving
from tests.support.webserver import web_server

DISK = "DiskAlmostFull: no space left on the data volume"
CERTIFICATE = "CertificateExpiring: the TLS certificate expires soon"
POOL = "订单数据库连接池耗尽，请求排队"
MEMORY = "支付服务内存使用率过高"
TEXTS = [DISK, CERTIFICATE, POOL, MEMORY]


def index(texts=TEXTS):
    return {text.pk: text.text for text in bm25.add_texts(Collection.PROVEN, texts)}


def embed_all():
    queue.enqueue(vectors.EMBED)
    run_jobs(vectors.EMBED)


def found(texts, query):
    hits = search(Collection.PROVEN, Query.of(query))
    return [(texts[hit.text_id], hit.by_meaning) for hit in hits if hit.similarity >= hit.gate]


def hashed_terms(text, size):
    buckets = [crc32(term.encode()) % size for term in terms_of(text)]
    return [buckets.count(n) for n in range(size)]


@pytest.fixture
def endpoint(db):
    """Embeds in as many dimensions as the model's name ends with."""

    def embed(request):
        texts, size = request.json["input"], int(request.json["model"].split("-")[-1])
        server.received += texts
        data = [{"index": at, "embedding": hashed_terms(t, size)} for at, t in enumerate(texts)]
        return 400 if server.refusing or len(data) > 10 else 200, {"data": data[::-1]}

    def use(model):
        config = {"model": model, "base_url": f"{server.url}/v1"}
        Connection.objects.update_or_create(
            name="embeddings", defaults={"kind": "embeddings", "config": config}
        )

    with web_server(embed) as server:
        server.received, server.refusing, server.use = [], False, use
        use("multilingual-64")
        yield server


def test_a_person_finds_a_document_that_is_too_unlike_to_be_given_to_an_agent(db, monkeypatch):
    document = knowledge.add_document("cards.md", b"Cards are declined.", actor=SYSTEM)
    hit = Hit(document.chunks.get().indexed_id, 1, 0.34, by_meaning=True, shared_terms=0)
    monkeypatch.setattr(knowledge, "search", lambda *asked: [hit])

    assert [it.document for it in knowledge.search_documents("cannot pay")] == [document]
    assert knowledge.passages(Query.of("cannot pay")) == []


def test_names_are_cut_into_words_in_both_languages():
    assert list(terms_of("HighCPUUsage on pods, 95%")) == ["high", "cpu", "usage", "pod"]
    assert {"内存", "使用率"} <= terms_of(MEMORY).keys()


@pytest.mark.django_db
def test_the_ranking_is_okapi_bm25():
    texts = index(["disk disk disk", "disk full", "disk slow and long and more words", "cpu full"])

    ranked = bm25.ranked(
        Collection.PROVEN, bm25.term_counts(Collection.PROVEN, ["disk", "full"]), 10
    )

    assert [texts[text.pk] for text in ranked][:2] == ["disk full", "cpu full"]
    assert len(ranked) == 4
    # One rare term, twice, in a text of half the usual length.
    expected = math.log(1 + 9.5 / 1.5) * 2 * 2.2 / (2 + 1.2 * (0.25 + 0.75 * 0.5))
    assert bm25.score({"a": 2}, {"a": bm25.idf(10, 1)}, 4) == pytest.approx(expected)


@pytest.mark.django_db
def test_removing_texts_leaves_nothing_in_the_index():
    bm25.remove_texts(list(index()))

    assert not Posting.objects.exists()
    assert set(TermCount.objects.values_list("texts", "occurrences")) == {(0, 0)}


@given(st.lists(st.permutations(range(6)), min_size=1, max_size=3))
def test_fusion_keeps_every_item_and_any_order_that_all_rankings_share(rankings):
    order = [item for item, _ in fuse(rankings)]

    assert sorted(order) == list(range(6))
    for at, earlier in enumerate(order):
        for later in order[at + 1 :]:
            assert any(ranking.index(earlier) < ranking.index(later) for ranking in rankings)


@pytest.mark.django_db
@pytest.mark.parametrize(
    ("query", "expected"), [("disk almost full", DISK), ("数据库连接池已耗尽", POOL)]
)
def test_without_embeddings_bm25_finds_english_and_chinese(query, expected):
    assert found(index(), query) == [(expected, False)]


@pytest.mark.django_db
def test_the_local_model_finds_other_words_for_a_fault_and_never_scores_chinese():
    texts = index()
    embed_all()

    assert found(texts, "filesystem has run out of storage") == [(DISK, True)]
    assert found(texts, "支付服务内存过高") == [(MEMORY, False)]
    assert Embedding.objects.count() == 2


def test_without_bm25_vectors_alone_find_it(endpoint, monkeypatch):
    def too_slow(*_):
        raise OperationalError("canceling statement due to statement timeout")

    texts = index()
    embed_all()
    monkeypatch.setattr(bm25, "ranked", too_slow)

    assert found(texts, "数据库连接池已耗尽") == [(POOL, True)]


def test_while_the_endpoint_fails_bm25_alone_finds_it(endpoint):
    texts = index()
    embed_all()
    endpoint.refusing = True

    assert found(texts, "disk almost full") == [(DISK, False)]


@pytest.mark.parametrize("reply", ["a login page", "no data", "a redirect", "no address"])
def test_an_endpoint_that_is_set_up_wrongly_leaves_bm25(db, monkeypatch, reply):
    texts, elsewhere = index(), []
    monkeypatch.setenv("AIOPS_EMBEDDING_MODEL", "any")
    with serving(lambda request: elsewhere.append(request) or Http(500)) as other:
        answer = {
            "a login page": Http(200, b"<html>Log in</html>", {"Content-Type": "text/html"}),
            "a redirect": Http(307, b"", {"Location": other}),
        }.get(reply, Http(200, b'{"data": null}', {"Content-Type": "application/json"}))
        with serving(lambda _: answer) as url:
            monkeypatch.setenv("AIOPS_EMBEDDING_BASE_URL", url)
            vectors.create_space(embedder().identity, 3)
            if reply == "no address":
                monkeypatch.setenv("AIOPS_EMBEDDING_BASE_URL", "my server")

            assert found(texts, "disk almost full") == [(DISK, False)]

    assert not elsewhere


def test_a_change_of_model_reindexes_and_search_works_throughout(endpoint, monkeypatch):
    monkeypatch.setattr(vectors, "BATCH", 2)
    texts = index([*TEXTS, "login failed with password=hunter2"])
    embed_all()

    endpoint.use("multilingual-3072")
    assert found(texts, DISK) == [(DISK, False)]
    embed_all()

    assert found(texts, DISK) == [(DISK, True)]
    assert EmbeddingSpace.objects.get().dimensions == 3072
    assert Embedding.objects.count() == len(texts)
    assert "hunter2" not in str(endpoint.received)


def test_repeats_of_one_text_do_not_crowd_out_another(endpoint):
    texts = index([POOL, *[MEMORY] * 25])
    embed_all()

    nearest = Query.of(MEMORY).vector.nearest(Collection.PROVEN, 20)

    assert [texts[text_id] for text_id in nearest] == [*[MEMORY] * vectors.MOST_EQUAL, POOL]


def test_the_nearest_are_found_through_the_hnsw_index(endpoint):
    index()
    embed_all()
    with CaptureQueriesContext(connection) as queries:
        Query.of(DISK).vector.nearest(Collection.PROVEN, 5)

    with connection.cursor() as cursor:
        cursor.execute("SET LOCAL enable_sort = off")
        cursor.execute(f"EXPLAIN {queries[-1]['sql']}")
        assert "Index Scan using embedding_hnsw" in str(cursor.fetchall())


@pytest.mark.parametrize(
    ("ours", "theirs", "same"),
    [
        ("HighCPUUsage", "HighMemoryUsage", False),
        ("CPU使用率过高", "内存使用率过高", False),
        ("QueueBacklog", "OddThing", False),
        ("OddThing", "oddthing", True),
        ("HostOutOfDiskSpace", "DiskFull", True),
        ("内存使用率过高", "HighMemoryUsage", True),
    ],
)
def test_symptoms_are_the_same_only_if_they_are_about_the_same_thing(ours, theirs, same):
    assert same_symptom([ours], [theirs]) is same


def test_an_embedding_endpoint_is_asked_once_with_the_key_as_a_file_holds_it(db, monkeypatch):
    with web_server(lambda _: (429, {}, {"Retry-After": "1"})) as server:
        variables = {"MODEL": "remote", "BASE_URL": server.url, "API_KEY": "sk-from-a-file\n"}
        for name, value in variables.items():
            monkeypatch.setenv(f"AIOPS_EMBEDDING_{name}", value)
        monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: Bearer for-someone-else")

        with pytest.raises(ConnectorError, match="429"):
            embedder().embed([DISK])

    assert [sent.headers["Authorization"] for sent in server.requests] == ["Bearer sk-from-a-file"]
