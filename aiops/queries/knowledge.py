"""The knowledge base, and its links to and from the incidents that one actor may see."""

import re

from django.db.models import F, TextField, Value
from django.db.models.functions import Concat

from aiops.core.roles import Actor
from aiops.core.text import as_typed
from aiops.queries.base import one
from aiops.queries.situation import SYMPTOMS_READ, Situation
from incidents.alerts.scope import leading_alerts_of_each
from incidents.models import Incident
from learning import knowledge
from learning.models import KnowledgeChunk, KnowledgeDocument
from learning.retrieval.search import Query
from learning.retrieval.terms import terms_of
from learning.symptoms import MAX_ALERTS, symptom_text

LONGEST_SEARCH = 500
MOST_DOCUMENTS = 5
MOST_INCIDENTS = 20
# How many of the latest incidents a document is compared with.
RECENT_INCIDENTS = 100

_CITATION = re.compile(rf"(?:{'|'.join(map(re.escape, knowledge.SUFFIXES))})#\d", re.IGNORECASE)


def document_of(document_id: int, actor: Actor) -> KnowledgeDocument:
    return one(KnowledgeDocument.objects.all(), pk=document_id)


def search_text(typed: str) -> str:
    return as_typed(typed).strip()[:LONGEST_SEARCH]


def search_documents(text: str, actor: Actor) -> list[KnowledgeChunk]:
    """Every team can read every document."""
    return knowledge.search_documents(text)


def documents_for(now: Situation) -> list[KnowledgeChunk]:
    """A passage of each document that its investigation was given, or whose words fit it."""
    if not KnowledgeDocument.objects.exists():
        return []
    cited = knowledge.with_documents().filter(
        document__citations__incident=now.incident, document__citations__position=F("position")
    )
    # By words alone, so that the page waits for no model.
    query = Query(terms_of(symptom_text(now.incident, now.alerts)), vector=None)
    found = [*knowledge.fitting_passages(query), *cited.order_by("document__citations")]
    return knowledge.first_of_each(found)[:MOST_DOCUMENTS]


def incidents_citing(document: KnowledgeDocument, actor: Actor) -> list[Incident]:
    citing = Incident.objects.visible_to(actor).filter(citations__document=document)
    return list(citing.order_by("-pk")[:MOST_INCIDENTS])


def incidents_fitting(document: KnowledgeDocument, actor: Actor) -> list[Incident]:
    """Those of the latest that have as many words in common with a passage as tier 3 asks for."""
    visible = Incident.objects.visible_to(actor).filter(merged_into=None)
    recent = list(visible.order_by("-pk")[:RECENT_INCIDENTS])
    alerts = leading_alerts_of_each(recent, MAX_ALERTS, symptoms=SYMPTOMS_READ)
    passages = list(map(set, document.chunks.values_list("indexed__terms", flat=True)))

    def shared(incident: Incident) -> int:
        terms = set(terms_of(symptom_text(incident, alerts[incident.pk])))
        return max((len(terms & passage) for passage in passages), default=0)

    return [each for each in recent if shared(each) >= knowledge.SHARED_TERMS][:MOST_INCIDENTS]


def documents_cited_in(text: str) -> list[KnowledgeDocument]:
    """A citation is a document's name, `#` and a number. Names may have spaces."""
    if not _CITATION.search(text):
        return []
    documents = KnowledgeDocument.objects.only("name").alias(said=Value(text, TextField()))
    return list(
        documents.filter(said__contains=Concat("name", Value("#"), output_field=TextField()))
    )
