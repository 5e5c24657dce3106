"""The catalogue's services."""

from typing import Any

from django.db.models import QuerySet
from rest_framework import serializers
from rest_framework.generics import ListAPIView

from aiops.api.authentication import actor_of
from aiops.queries.services import host_names, visible_services, with_inherited
from incidents.catalog.models import Replica, Service


class ReplicaSerializer(serializers.ModelSerializer[Replica]):
    host = serializers.CharField(source="host.name", allow_null=True)

    class Meta:
        model = Replica
        fields = ["host", "instance", "job", "last_seen_at"]


class ServiceSerializer(serializers.ModelSerializer[Service]):
    technology = serializers.CharField(allow_blank=True)
    team = serializers.CharField(source="team.name", allow_null=True)
    hosts = serializers.SerializerMethodField()
    replicas = ReplicaSerializer(many=True)

    class Meta:
        model = Service
        fields = [
            *("id", "name", "environment", "cluster", "namespace", "technology", "team"),
            *("criticality", "hosts", "replicas", "origin", "last_seen_at"),
        ]

    def get_hosts(self, service: Service) -> list[str]:
        return host_names(service)


class Services(ListAPIView[Service]):
    """The services that are not retired, newest first. A confined token sees its teams'."""

    queryset = Service.objects.none()
    serializer_class = ServiceSerializer
    filterset_fields = ["name", "environment", "cluster", "namespace", "technology"]

    def get_queryset(self) -> QuerySet[Service]:
        return visible_services(actor_of(self.request))

    def paginate_queryset(self, queryset: Any) -> list[Any] | None:
        return with_inherited(super().paginate_queryset(queryset) or [])
