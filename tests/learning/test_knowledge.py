import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from aiops.cli import main
from aiops.core.errors import RefusedError
from learning import knowledge
from learning.chunking import CHUNK_LENGTH, chunks_of
from learning.models import IndexedText, KnowledgeChunk
from learning.retrieval.search import Query

GUIDE = """# Orders database

## Connection pool
When the pool is exhausted, look for idle transactions.

```sh
# not a heading
psql "password=hunter2"
```

## 备份
备份失败时，先检查磁盘空间。
"""


def cited(text):
    return [(passage.citation, passage.title) for passage in knowledge.passages(Query.of(text))]


@pytest.mark.parametrize(
    "content", [GUIDE.encode(), GUIDE.replace("\n", "\r\n").encode("utf-8-sig")]
)
def test_a_passage_is_found_with_its_headings_and_without_its_secrets(responder, content):
    knowledge.add_document("db.MD", content, actor=responder)

    assert cited("ConnectionPoolExhausted") == [("db.MD#1", "Orders database > Connection pool")]
    assert cited("数据库备份失败") == [("db.MD#2", "Orders database > 备份")]
    assert cited("CertificateExpiring") == []
    assert "hunter2" not in str(list(KnowledgeChunk.objects.values()))


def test_adding_a_document_again_replaces_it_and_removing_it_leaves_nothing(responder):
    knowledge.add_document("db.md", GUIDE.encode(), actor=responder)
    document = knowledge.add_document("db.md", b"Rotate the TLS certificate.", actor=responder)

    assert cited("ConnectionPoolExhausted") == []
    assert cited("TLS certificate") == [("db.md#1", "db.md")]
    knowledge.remove_document(document, actor=responder)
    assert not IndexedText.objects.exists()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.pdf", b"x", "not Markdown or text"),
        ("a.md", "备份".encode("gbk"), "not UTF-8"),
        ("a.md", b" \n", "has no text"),
        ("a.md", b"x" * 2_000_001, "larger than"),
    ],
    ids=["type", "encoding", "empty", "size"],
)
def test_a_file_that_cannot_be_used_is_refused_with_the_cause(responder, name, content, message):
    with pytest.raises(RefusedError, match=message):
        knowledge.add_document(name, content, actor=responder)


@pytest.mark.django_db
def test_one_bad_file_does_not_keep_the_rest_of_a_folder_out(tmp_path):
    (wiki := tmp_path / "wiki" / "db").mkdir(parents=True)
    (wiki / "a.txt").write_bytes(b"\xff\xfe")
    (wiki / "b.md").write_text(GUIDE)

    result = CliRunner().invoke(main, ["knowledge", "add", str(wiki.parent)])

    assert result.exit_code == 1
    assert "wiki/db/b.md: 2 passages" in result.output


def test_a_heading_with_nothing_under_it_is_kept():
    assert list(chunks_of("# Never restart the primary")) == [("", "# Never restart the primary")]


@given(st.lists(st.tuples(st.sampled_from([" ", "\n", "\n\n", "\n* "]), st.integers(1, 900))))
def test_chunks_are_bounded_and_lose_no_text(parts):
    text = "".join(f"{'字' * length}{separator}" for separator, length in parts)

    passages = [passage for _, passage in chunks_of(text)]

    assert "".join(passages).count("字") == text.count("字")
    assert all(len(passage) <= CHUNK_LENGTH for passage in passages)
