from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from aiops.api.authentication import actor_of
from aiops.api.views import documented, parsed
from aiops.commands.catalog import Connect, ConnectReport
from aiops.queries.connected import Seen, SeenCall, SeenService


def _texts() -> serializers.ListField:
    return serializers.ListField(child=serializers.CharField())


class SeenServiceSerializer(serializers.Serializer[SeenService]):
    name = serializers.CharField()
    place = serializers.CharField(allow_blank=True)
    technology = serializers.CharField(allow_blank=True)
    hosts = _texts()


class SeenCallSerializer(serializers.Serializer[SeenCall]):
    caller = serializers.CharField()
    callee = serializers.CharField()
    guessed = serializers.BooleanField()


class SeenSerializer(serializers.Serializer[Seen]):
    services = SeenServiceSerializer(many=True)
    hosts = _texts()
    calls = SeenCallSerializer(many=True)


class ConnectReportSerializer(serializers.Serializer[ConnectReport]):
    product = serializers.CharField()
    url = serializers.CharField()
    connection = serializers.CharField()
    alert_source = serializers.CharField(source="source")
    found = SeenSerializer(allow_null=True)
    alerts = _texts()
    suggested_alertmanagers = _texts()
    webhook = serializers.CharField(allow_blank=True)
    problems = _texts()


class Connections(APIView):
    @documented(Connect, ConnectReportSerializer)
    def post(self, request: Request) -> Response:
        report = parsed(Connect, request).run(actor_of(request))
        return Response(ConnectReportSerializer(report).data)
