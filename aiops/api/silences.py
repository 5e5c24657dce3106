from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from aiops.api.authentication import actor_of
from aiops.api.serializers import AlertSerializer, SilenceSerializer
from aiops.api.views import answers, documented, parsed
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

    @documented(MakeSilence, SilenceSerializer, 201)
    def post(self, request: Request) -> Response:
        made = parsed(MakeSilence, request).run(actor_of(request))
        return Response(SilenceSerializer(made).data, 201)


class Preview(APIView):
    @documented(PreviewSilence, CoveredSerializer)
    def post(self, request: Request) -> Response:
        covered = parsed(PreviewSilence, request).run(actor_of(request))
        return Response(CoveredSerializer(covered).data)


class SilenceDetail(APIView):
    @extend_schema(responses=answers(SilenceSerializer), summary="One silence")
    def get(self, request: Request, id: str) -> Response:
        return Response(SilenceSerializer(silence_of(int(id), actor_of(request))).data)


def _view_of(command: type[ExtendSilence | EndSilence]) -> type[APIView]:
    class View(APIView):
        @documented(command, SilenceSerializer)
        def post(self, request: Request, id: str) -> Response:
            changed = parsed(command, request).run(int(id), actor_of(request))
            return Response(SilenceSerializer(changed).data)

    return View


ROUTES: list[tuple[str, type[APIView], str]] = [
    ("silences", Silences, "silences"),
    ("silences/preview", Preview, "preview_silence"),
    ("silences/ID", SilenceDetail, "one_silence"),
    ("silences/ID/extend", _view_of(ExtendSilence), "extend_silence"),
    ("silences/ID/end", _view_of(EndSilence), "end_silence"),
]
