"""One service, the coverage of all, and the steps that add to it."""

from typing import Any

from rest_framework import serializers
from rest_framework.views import APIView

from aiops.api.base import Listing, runs, shows, view_of
from aiops.api.serializers import IncidentSerializer
from aiops.api.services import ServiceSerializer
from aiops.commands import coverage as commands
from aiops.queries import coverage as queries
from aiops.queries.alert_rules import rule_coverage
from aiops.queries.service_detail import service_detail
from incidents.alerts.models import AlertRule
from incidents.catalog.models import Change
from incidents.coverage.models import HostSearch, Suggestion


def _texts(**options: Any) -> serializers.ListField:
    return serializers.ListField(child=serializers.CharField(), **options)


class CoverageStepSerializer(serializers.Serializer[Any]):
    kind = serializers.CharField()
    text = serializers.CharField()
    service = serializers.IntegerField(source="service_id")
    host = serializers.CharField(allow_blank=True)
    url = serializers.CharField(allow_blank=True)


class ServiceCoverageSerializer(serializers.Serializer[Any]):
    service = ServiceSerializer()
    sees = _texts()
    fixes = _texts()
    could_fix = _texts()
    steps = CoverageStepSerializer(many=True)


class CoverageSerializer(serializers.Serializer[Any]):
    next_step = CoverageStepSerializer(allow_null=True)
    services = ServiceCoverageSerializer(many=True)


class NeighbourSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField(allow_null=True)
    name = serializers.CharField()
    guessed = serializers.BooleanField()


class RecentChangeSerializer(serializers.ModelSerializer[Change]):
    class Meta:
        model = Change
        fields = ["at", "summary", "author", "url"]


class LastLookSerializer(serializers.Serializer[Any]):
    asked_at = serializers.DateTimeField()
    finished_at = serializers.DateTimeField(allow_null=True)
    causes = serializers.ListField(child=serializers.DictField())
    also_noticed = _texts()
    unread = _texts()
    problem = serializers.CharField(allow_blank=True)


class ServiceDetailSerializer(serializers.Serializer[Any]):
    coverage = ServiceCoverageSerializer()
    callers = NeighbourSerializer(many=True)
    dependencies = NeighbourSerializer(many=True)
    incidents = IncidentSerializer(many=True)
    changes = RecentChangeSerializer(many=True)
    look = LastLookSerializer(allow_null=True)


class AlertRuleSerializer(serializers.ModelSerializer[AlertRule]):
    service = serializers.CharField(source="service.name", allow_null=True)

    class Meta:
        model = AlertRule
        fields = ["name", "query", "subject", "service", "technology", "absent_metrics", "read_at"]


class RuleCoverageSerializer(serializers.Serializer[Any]):
    rules = AlertRuleSerializer(many=True)
    technologies_without_rule = _texts()


class SuggestedTargetSerializer(serializers.ModelSerializer[Suggestion]):
    host = serializers.CharField(source="found_through.host")

    class Meta:
        model = Suggestion
        fields = [
            *("id", "host", "program", "kind", "config", "service", "technology", "ports"),
            *("calls", "recommended"),
        ]


class HostSearchSerializer(serializers.ModelSerializer[HostSearch]):
    host = serializers.CharField(source="host.host")

    class Meta:
        model = HostSearch
        fields = ["host", "finished_at", "problems"]


class AccountAnswerSerializer(serializers.Serializer[Any]):
    answer = serializers.CharField(source="*")


class AcceptedTargetsSerializer(serializers.Serializer[Any]):
    targets = _texts(source="*")


class Service(APIView):
    """One service, with its neighbours, its recent incidents and changes, and the last look."""

    get = shows(service_detail, ServiceDetailSerializer, operation_id="service")


class Coverage(APIView):
    """What can be seen and fixed of each service, and the steps that would add to that."""

    get = shows(queries.coverage, CoverageSerializer)


class Rules(APIView):
    """For each alerting rule, whether its alerts find a service, and whose signs cover it."""

    get = shows(rule_coverage, RuleCoverageSerializer)


class Hosts(Listing):
    """The last search of each host."""

    serializer_class, query = HostSearchSerializer, queries.host_searches
    post = runs(commands.ConnectHosts, None, 202)


class Suggestions(Listing):
    """The targets that were found on hosts, and are not yet accepted."""

    serializer_class, query = SuggestedTargetSerializer, queries.suggestions
    post = runs(commands.AcceptSuggestions, AcceptedTargetsSerializer)


_add_account = view_of(post=runs(commands.AddAccount, AccountAnswerSerializer))
_add_endpoint = view_of(post=runs(commands.AddEndpoint, AccountAnswerSerializer))
ROUTES = [
    ("services/ID", Service, "service"),
    ("services/ID/look", view_of(post=runs(commands.LookNow, None, 202)), "ask_for_look"),
    ("coverage", Coverage, "coverage"),
    ("coverage/rules", Rules, "alert_rules"),
    ("coverage/rules/read", view_of(post=runs(commands.ReadRules, None, 202)), "read_rules"),
    ("coverage/services/ID/accounts", _add_account, "add_account"),
    ("coverage/services/ID/endpoints", _add_endpoint, "add_endpoint"),
    ("coverage/hosts", Hosts, "connect_hosts"),
    ("coverage/hosts/search", view_of(post=runs(commands.SearchHosts, None, 202)), "search_hosts"),
    ("coverage/suggestions", Suggestions, "suggestions"),
    ("coverage/owner-label", view_of(post=runs(commands.SetOwnerLabel, None, 202)), "owner_label"),
]
