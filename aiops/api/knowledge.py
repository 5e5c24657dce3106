"""The documents that the agent cites."""

from typing import Any

from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from aiops.accounts.scopes import TokenScope, require_scope
from aiops.api.authentication import Bearer, actor_of
from aiops.api.base import (
    answers,
    parsed,
    removes,
    shows,
)
from aiops.api.pagination import NewestFirst
from aiops.api.serializers import of_model
from aiops.commands.knowledge import NewDocument, remove_document
from aiops.queries import knowledge as queries
from aiops.queries.situation import Situation
from learning.knowledge import source_of
from learning.models import KnowledgeChunk, KnowledgeDocument

_LISTED = "id name added_by added_at"
DocumentSerializer = of_model(KnowledgeDocument, _LISTED, "Document")
PassageSerializer = of_model(KnowledgeChunk, "position heading text", "Passage")
FoundDocumentSerializer = of_model(
    KnowledgeDocument,
    _LISTED,
    "FoundDocument",
    passage=PassageSerializer(required=False, help_text="The one that fits best, in a search."),
)
_QUERY = OpenApiParameter("q", str, description="Search for this. One page answers, best first.")


class DocumentDetailSerializer(serializers.ModelSerializer[KnowledgeDocument]):
    passages = PassageSerializer(source="chunks", many=True)
    text = serializers.SerializerMethodField()
    incidents = serializers.SerializerMethodField(help_text="The latest that have cited it.")

    class Meta:
        model = KnowledgeDocument
        fields = [*_LISTED.split(), "passages", "text", "incidents"]

    def get_text(self, document: KnowledgeDocument) -> str:
        return source_of(document)

    def get_incidents(self, document: KnowledgeDocument) -> list[int]:
        citing = queries.incidents_citing(document, actor_of(self.context["request"]))
        return [incident.pk for incident in citing]


def _one_page(chunks: list[KnowledgeChunk]) -> Response:
    results = [
        DocumentSerializer(chunk.document).data | {"passage": PassageSerializer(chunk).data}
        for chunk in chunks
    ]
    return Response({"next": None, "previous": None, "results": results})


class DocumentsOfIncident(ListAPIView[Any]):
    """The documents that fit the incident, best first. A token needs `knowledge:read` too."""

    queryset = KnowledgeDocument.objects.none()
    serializer_class = FoundDocumentSerializer

    def list(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        assert isinstance(request.auth, Bearer)
        require_scope(request.auth.scopes, TokenScope.KNOWLEDGE_READ)
        return _one_page(queries.documents_for(Situation(int(kwargs["id"]), actor_of(request))))


class Documents(ListAPIView[Any]):
    """Documents of the knowledge base: newest first or, with `q`, best first."""

    queryset = KnowledgeDocument.objects.defer("text")
    serializer_class = FoundDocumentSerializer

    @extend_schema(parameters=[_QUERY])
    def get(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        if not (asked := queries.search_text(request.query_params.get("q", ""))):
            return self.list(request)
        found = queries.search_documents(asked, actor_of(request))
        return _one_page(found[: NewestFirst().get_page_size(request)])

    @extend_schema(
        operation_id="add_document",
        description="Adds a document, or replaces the one of that name. Needs the responder role.",
        request=NewDocument,
        responses=answers(DocumentSerializer, 201),
    )
    def post(self, request: Request) -> Response:
        added = parsed(NewDocument, request).run(actor_of(request))
        return Response(DocumentSerializer(added).data, 201)


class Document(APIView):
    """One document, with its passages."""

    get = shows(queries.document_of, DocumentDetailSerializer)
    delete = removes(
        remove_document,
        "Removes a document. Needs the responder role.",
        operation_id="remove_document",
    )
