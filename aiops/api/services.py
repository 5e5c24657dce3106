"""The catalogue's services."""

from typing import Any

from django.db.models import Prefetch, QuerySet
from rest_framework import serializers
from rest_framework.generics import ListAPIView

from aiops.api.authentication import actor_of
from incidents.catalog.models import Replica, Service
from incidents.catalog.services import load_services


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
        """Those that were declared, and those of its replicas and its targets."""
        hosts = [
            *service.hosts.all(),
            *(replica.host for replica in service.replicas.all()),
            *(target.catalog_host for target in service.targets.all()),
        ]
        return sorted({host.name for host in hosts if host})


class Services(ListAPIView[Service]):
    """The services that are not retired, newest first. A confined token sees its teams'."""

    queryset = Service.objects.none()
    serializer_class = ServiceSerializer
    filterset_fields = ["name", "environment", "cluster", "namespace", "technology"]

    def get_queryset(self) -> QuerySet[Service]:
        services = Service.objects.filter(retired_at=None)
        if (team_ids := actor_of(self.request).team_ids) is not None:
            services = services.filter(team__in=team_ids)
        replicas = Replica.objects.filter(retired_at=None).select_related("host").order_by("pk")
        return services.select_related("team").prefetch_related(
            "hosts", "targets__catalog_host", Prefetch("replicas", replicas)
        )

    def paginate_queryset(self, queryset: Any) -> list[Any] | None:
        """A row shows what holds for it, also where that was declared of a less exact namesake."""
        page: list[Service] = super().paginate_queryset(queryset) or []
        known = load_services({service.name for service in page})
        for service in page:
            name, place = service.name, service.place
            service.technology = known.technology(name, place)
            service.team_id = known.team_id(name, place)
            service.criticality = known.criticality(name, place)
        return page
