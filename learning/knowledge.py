"""The knowledge base: a site's own documents, searched by people and by tier 3, and cited."""

import hashlib
import io
from collections.abc import Iterable
from pathlib import Path, PurePath

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _

from aiops.audit import trail
from aiops.core import clock
from aiops.core.errors import RefusedError
from aiops.core.locks import lock_name
from aiops.core.redaction import redact
from aiops.core.roles import Actor, Role
from aiops.core.text import as_typed
from incidents.investigation.conclusions import Passage
from learning.chunking import chunks_of
from learning.models import Citation, Collection, KnowledgeChunk, KnowledgeDocument
from learning.retrieval import bm25
from learning.retrieval.search import DEPTH, Hit, Query, search

SUFFIXES = (".md", ".markdown", ".txt")
MAX_BYTES = 2_000_000
# A passage is far longer than an alert, so the share of terms in common would say little.
SHARED_TERMS = 2
# Passages, so that one long document cannot crowd out the others.
SEARCH_DEPTH = 200
# A few typed words are less like a passage than an alert is, and a person can skip a poor result.
TYPED_GATE = 0.3
# Every folder has one.
_COMMON_STEMS = ("readme", "index", "_index")


@transaction.atomic
def add_document(name: str, content: bytes, *, actor: Actor) -> KnowledgeDocument:
    """Add a document, or replace the one of that name."""
    actor.require(Role.RESPONDER)
    text = _text_of(name, content)
    digest = hashlib.sha256(text.encode()).hexdigest()
    chunks = list(chunks_of(text))
    if not chunks:
        raise RefusedError(_("%(name)s has no text.") % {"name": name})

    lock_name("retrieval")
    if (same := KnowledgeDocument.objects.filter(name=name, digest=digest)).update(text=text):
        return same.get()
    stored = {"text": text, "digest": digest, "added_by": actor.name, "added_at": clock.now()}
    document, _created = KnowledgeDocument.objects.update_or_create(name=name, defaults=stored)
    _remove_chunks(document)
    title = PurePath(name).stem
    indexed = bm25.add_texts(Collection.KNOWLEDGE, [f"{title}\n{h}\n{body}" for h, body in chunks])
    KnowledgeChunk.objects.bulk_create(
        KnowledgeChunk(document=document, position=at, heading=heading, text=body, indexed=entry)
        for at, ((heading, body), entry) in enumerate(zip(chunks, indexed, strict=True), start=1)
    )
    trail.record_change(document, actor, None, trail.snapshot(document))
    return document


@transaction.atomic
def add_file(file: Path, name: str, *, actor: Actor) -> KnowledgeDocument:
    """While another file has the name, this one gets more of its path in front of it."""
    lock_name("retrieval")
    documents = KnowledgeDocument.objects.all()
    longer = [PurePath(*file.parts[-count:]).as_posix() for count in range(1, len(file.parts) + 1)]
    names = [each for each in longer if len(each) >= len(name)]
    paths = dict(documents.filter(name__in=names).values_list("name", "path"))
    own = [each for each in names if paths.get(each) == str(file)]
    # A file that is gone has been moved, perhaps to here.
    free = [each for each in names if not Path(paths.get(each, "")).is_file()]
    document = add_document([*own, *free][0], file.read_bytes(), actor=actor)
    documents.filter(pk=document.pk).update(path=str(file))
    return document


def name_of_upload(name: str, content: bytes) -> str:
    """A browser leaves out the folder, so a README is known by its title."""
    if PurePath(name).stem.lower() not in _COMMON_STEMS:
        return name
    headings, _passage = next(chunks_of(_text_of(name, content)), ("", ""))
    return f"{headings.partition(' > ')[0]}/{name}" if headings else name


@transaction.atomic
def remove_document(document: KnowledgeDocument, *, actor: Actor) -> None:
    actor.require(Role.RESPONDER)
    trail.record_change(document, actor, trail.snapshot(document), None)
    _remove_chunks(document)
    document.delete()


def passages(query: Query, limit: int = 3) -> list[Passage]:
    return list(map(_passage, fitting_passages(query, limit)))


def cite(incident_id: int, query: Query, limit: int = 3) -> list[Passage]:
    """As `passages`, for an investigation. Their documents then link back to its incident."""
    chunks = fitting_passages(query, limit)
    Citation.objects.bulk_create(
        [
            Citation(incident_id=incident_id, document=chunk.document, position=chunk.position)
            for chunk in first_of_each(chunks)
        ],
        ignore_conflicts=True,
    )
    return list(map(_passage, chunks))


def search_documents(text: str) -> list[KnowledgeChunk]:
    """The best passage of each document, best first. One word in common is enough for a person."""
    hits = search(Collection.KNOWLEDGE, Query.of(text), SEARCH_DEPTH)
    ranked = _chunks_of(hit for hit in hits if hit.similarity >= TYPED_GATE or hit.shared_terms)
    # The index has no bare numbers, such as 502, and no parts of words.
    spelt = Q(text__icontains=text) | Q(heading__icontains=text) | Q(document__name__icontains=text)
    verbatim = (
        with_documents().filter(spelt).order_by("document_id", "position").distinct("document_id")
    )
    return first_of_each([*ranked, *verbatim[:SEARCH_DEPTH]])


def with_documents() -> QuerySet[KnowledgeChunk]:
    return KnowledgeChunk.objects.select_related("document").defer("document__text")


def source_of(document: KnowledgeDocument) -> str:
    """Its text or, where only its passages were kept, those under their headings."""
    if document.text:
        return document.text
    blocks: list[str] = []
    before: list[str] = []
    for chunk in document.chunks.all():
        path = chunk.heading.split(" > ") if chunk.heading else []
        for depth, title in enumerate(path, start=1):
            if path[:depth] != before[:depth]:
                blocks.append(f"{'#' * min(depth, 6)} {title}")
        blocks.append(chunk.text)
        before = path
    return "\n\n".join(blocks)


def fitting_passages(query: Query, limit: int = DEPTH) -> list[KnowledgeChunk]:
    hits = search(Collection.KNOWLEDGE, query)
    fit = [hit for hit in hits if hit.similarity >= hit.gate or hit.shared_terms >= SHARED_TERMS]
    return _chunks_of(fit[:limit])


def _chunks_of(hits: Iterable[Hit]) -> list[KnowledgeChunk]:
    ranks = {hit.text_id: rank for rank, hit in enumerate(hits)}
    return sorted(with_documents().filter(indexed__in=ranks), key=lambda it: ranks[it.indexed_id])


def first_of_each(chunks: Iterable[KnowledgeChunk]) -> list[KnowledgeChunk]:
    first: dict[int, KnowledgeChunk] = {}
    for chunk in chunks:
        first.setdefault(chunk.document_id, chunk)
    return list(first.values())


def _passage(chunk: KnowledgeChunk) -> Passage:
    return Passage(citation=str(chunk), title=chunk.heading or chunk.document.name, text=chunk.text)


def _text_of(name: str, content: bytes) -> str:
    if not name.lower().endswith(SUFFIXES):
        raise RefusedError(
            _("%(name)s is not Markdown or text (%(suffixes)s).")
            % {"name": name, "suffixes": ", ".join(SUFFIXES)}
        )
    if len(content) > MAX_BYTES:
        raise RefusedError(
            _("%(name)s is larger than %(max_bytes)s bytes.")
            % {"name": name, "max_bytes": f"{MAX_BYTES:,}"}
        )
    try:
        text = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig").read()
    except UnicodeDecodeError:
        raise RefusedError(
            _("%(name)s is not UTF-8 text; save it as UTF-8.") % {"name": name}
        ) from None
    # What pasting brings along would hide headings, and secrets too.
    return redact(as_typed(text))


def _remove_chunks(document: KnowledgeDocument) -> None:
    bm25.remove_texts(list(document.chunks.values_list("indexed", flat=True)))
