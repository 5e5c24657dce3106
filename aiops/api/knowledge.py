"""The documents that the agent cites."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from aiops.api.authentication import actor_of
from aiops.api.base import (
    answers,
    parsed,
    removes,
    shows,
)
from aiops.api.serializers import of_model
from aiops.commands.knowledge import NewDocument, remove_document
from aiops.queries.learning import document_of
from learning.models import KnowledgeChunk, KnowledgeDocument

_LISTED = "id name added_by added_at"
DocumentSerializer = of_model(KnowledgeDocument, _LISTED, "Document")
DocumentDetailSerializer = of_model(
    KnowledgeDocument,
    _LISTED,
    "DocumentDetail",
    passages=of_model(KnowledgeChunk, "position heading text", "Passage")(
        source="chunks", many=True
    ),
)


class Documents(ListAPIView[Any]):
    """Documents of the knowledge base, newest first."""

    queryset = KnowledgeDocument.objects.all()
    serializer_class = DocumentSerializer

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

    get = shows(document_of, DocumentDetailSerializer)
    delete = removes(
        remove_document,
        "Removes a document. Needs the responder role.",
        operation_id="remove_document",
    )
