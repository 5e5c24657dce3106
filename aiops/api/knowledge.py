"""The documents that the agent cites."""

from typing import Any

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from aiops.api.authentication import actor_of
from aiops.api.views import answers, parsed
from aiops.commands.knowledge import NewDocument, remove_document
from learning.models import KnowledgeChunk, KnowledgeDocument


class DocumentSerializer(serializers.ModelSerializer[KnowledgeDocument]):
    class Meta:
        model = KnowledgeDocument
        fields = ["id", "name", "added_by", "added_at"]


class PassageSerializer(serializers.ModelSerializer[KnowledgeChunk]):
    class Meta:
        model = KnowledgeChunk
        fields = ["position", "heading", "text"]


class DocumentDetailSerializer(DocumentSerializer):
    passages = PassageSerializer(source="chunks", many=True)

    class Meta(DocumentSerializer.Meta):
        fields = [*DocumentSerializer.Meta.fields, "passages"]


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

    @extend_schema(responses=answers(DocumentDetailSerializer))
    def get(self, request: Request, id: str) -> Response:
        return Response(DocumentDetailSerializer(get_object_or_404(KnowledgeDocument, pk=id)).data)

    @extend_schema(operation_id="remove_document", responses=answers(None, 204))
    def delete(self, request: Request, id: str) -> Response:
        """Removes a document. Needs the responder role."""
        remove_document(int(id), actor_of(request))
        return Response(status=204)
