from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from aiops.api.authentication import actor_of
from aiops.api.base import (
    runs,
    shows,
    view_of,
)
from aiops.api.serializers import AlertSerializer, SilenceSerializer
from aiops.commands.silences import EndSilence, ExtendSilence, MakeSilence, PreviewSilence
from aiops.queries.silences import silence_of, visible_silences
from incidents.alerts.models import Silence


class CoveredSerializer(serializers.Serializer[Any]):
    count = serializers.IntegerField()
    critical = serializers.IntegerField()
    alerts = AlertSerializer(many=True, help_text="The 50 gravest.")


class Silences(ListAPIView[Silence]):
    """The silences that have not ended, newest first."""

    queryset = Silence.objects.none()
    serializer_class = SilenceSerializer

    @extend_schema(parameters=[OpenApiParameter("ended", bool, description="List those instead.")])
    def get(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        return super().get(request, *args, **kwargs)

    def get_queryset(self) -> QuerySet[Silence]:
        ended = self.request.query_params.get("ended") in ("true", "1")
        return visible_silences(actor_of(self.request), ended=ended)

    post = runs(MakeSilence, SilenceSerializer, 201)


ROUTES: list[tuple[str, type[APIView], str]] = [
    ("silences", Silences, "silences"),
    ("silences/preview", view_of(post=runs(PreviewSilence, CoveredSerializer)), "preview_silence"),
    (
        "silences/ID",
        view_of(get=shows(silence_of, SilenceSerializer, summary="One silence")),
        "one_silence",
    ),
    ("silences/ID/extend", view_of(post=runs(ExtendSilence, SilenceSerializer)), "extend_silence"),
    ("silences/ID/end", view_of(post=runs(EndSilence, SilenceSerializer)), "end_silence"),
]
