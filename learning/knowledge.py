"""The knowledge base: a site's own documents, retrieved for tier 3 and cited."""

import hashlib
import io
from pathlib import Path, PurePath

from django.db import transaction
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
from learning.models import Collection, KnowledgeChunk, KnowledgeDocument
from learning.retrieval import bm25
from learning.retrieval.search import Query, search

SUFFIXES = (".md", ".markdown", ".txt")
MAX_BYTES = 2_000_000
# A passage is far longer than an alert, so the share of terms in common would say little.
SHARED_TERMS = 2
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
    if same := KnowledgeDocument.objects.filter(name=name, digest=digest).first():
        return same
    document, _created = KnowledgeDocument.objects.update_or_create(
        name=name, defaults={"digest": digest, "added_by": actor.name, "added_at": clock.now()}
    )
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
    ids = [
        hit.text_id
        for hit in search(Collection.KNOWLEDGE, query)
        if hit.similarity >= hit.gate or hit.shared_terms >= SHARED_TERMS
    ][:limit]
    chunks = KnowledgeChunk.objects.filter(indexed__in=ids).select_related("document")
    return [
        Passage(citation=str(chunk), title=chunk.heading or chunk.document.name, text=chunk.text)
        for chunk in sorted(chunks, key=lambda chunk: ids.index(chunk.indexed_id))
    ]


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
