"""The catalogue's services, and the connections that find them."""

from dataclasses import asdict
from typing import Any

from drf_spectacular.utils import extend_schema
from pydantic import RootModel
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from aiops.api.authentication import actor_of
from aiops.api.base import (
    Listing,
    answers,
    runs,
)
from aiops.api.serializers import name_of, of_model
from aiops.commands.catalog import Connect, ConnectReport
from aiops.queries.looks import look_now, resource_named
from aiops.queries.services import host_names, visible_services, with_inherited
from incidents.catalog.models import Replica, Service
from incidents.investigation.diagnose import Report


class ServiceSerializer(serializers.ModelSerializer[Service]):
    technology = serializers.CharField(allow_blank=True)
    team = serializers.CharField(source="team.name", allow_null=True)
    hosts = serializers.SerializerMethodField()
    replicas = of_model(Replica, "instance job last_seen_at", host=name_of("host"))(many=True)

    class Meta:
        model = Service
        fields = [
            *("id", "name", "environment", "cluster", "namespace", "technology", "team"),
            *("criticality", "hosts", "replicas", "origin", "last_seen_at"),
        ]

    def get_hosts(self, service: Service) -> list[str]:
        return host_names(service)


class Services(Listing):
    """The services that are not retired, newest first. A confined token sees its teams'."""

    serializer_class, query = ServiceSerializer, visible_services
    filterset_fields = ["name", "environment", "cluster", "namespace", "technology"]

    def paginate_queryset(self, queryset: Any) -> list[Any] | None:
        return with_inherited(super().paginate_queryset(queryset) or [])


class DiagnoseSerializer(serializers.Serializer[Any]):
    name = serializers.CharField(
        default="", allow_blank=True, help_text="A service or a host. By default, all."
    )
    environment = serializers.CharField(default="", allow_blank=True)


class FreshLook(RootModel[Report]):
    pass


class Diagnose(APIView):
    """Look now at a service, or at all that is unwell. It only reads, and opens no incident."""

    @extend_schema(
        operation_id="look_now", parameters=[DiagnoseSerializer], responses=answers(FreshLook)
    )
    def get(self, request: Request) -> Response:
        asked, actor = DiagnoseSerializer(data=request.query_params), actor_of(request)
        asked.is_valid(raise_exception=True)
        return Response(asdict(look_now(actor, resource_named(actor, **asked.validated_data))))


class Connected(RootModel[ConnectReport]):
    pass


class Connections(APIView):
    post = runs(Connect, Connected)
