from typing import Any

from rest_framework import serializers
from rest_framework.serializers import ModelSerializer, Serializer

from aiops.api.authentication import actor_of
from aiops.api.serializers import texts
from aiops.commands.runbooks import REVIEW_COMMANDS
from incidents.evidence.models import Outcome
from runbooks import review
from runbooks.backtest import Verdict
from runbooks.models import RunbookVersion


class RunbookVersionSerializer(ModelSerializer[RunbookVersion]):
    runbook = serializers.CharField(source="runbook.name")
    title = serializers.CharField(source="body.title")
    incident = serializers.IntegerField(source="source_incident_id", allow_null=True)
    definition = serializers.DictField(source="body")

    class Meta:
        model = RunbookVersion
        fields = (
            *("id", "runbook", "number", "title", "status", "origin", "author", "note", "incident"),
            *("created_at", "reviewed_by", "reviewed_at", "review_note"),
            *("status_by", "status_at", "status_note", "edited_from", "definition"),
        )


class RunbookVersionDetailSerializer(RunbookVersionSerializer):
    diff = serializers.SerializerMethodField(help_text="Unified, from the active version.")
    actions = serializers.SerializerMethodField(help_text="What the token may do to it now.")
    warnings = serializers.SerializerMethodField(help_text="What to know before approving it.")

    class Meta:
        model = RunbookVersion
        fields = (*RunbookVersionSerializer.Meta.fields, "diff", "actions", "warnings")

    def get_diff(self, version: RunbookVersion) -> str:
        return "\n".join(review.diff(version))

    def get_warnings(self, version: RunbookVersion) -> list[str]:
        return review.warnings_about(version)

    def get_actions(self, version: RunbookVersion) -> list[str]:
        allowed = review.actions_for(version, actor_of(self.context["request"]))
        return [REVIEW_COMMANDS[action].slug() for action in allowed]


class RunbookSerializer(Serializer[Any]):
    name = serializers.CharField(source="runbook.name")
    current = RunbookVersionSerializer(help_text="The active version or else the latest.")
    waiting = serializers.IntegerField(
        source="waiting.pk", allow_null=True, help_text="The id of a draft that waits for review."
    )
    hits = serializers.IntegerField(source="record.hits")
    verified = serializers.IntegerField(source="record.verified")
    failures = serializers.IntegerField(source="record.failures")
    last_hit_at = serializers.DateTimeField(source="record.last_hit_at", allow_null=True)
    flag_reason = serializers.CharField(source="record.flag_reason", allow_blank=True)
    allow_listed = serializers.BooleanField(source="record.allow_listed")
    suggests_auto = serializers.BooleanField(source="record.suggests_auto")
    proven_targets = texts(source="record.proven_targets")


class ImportedSerializer(Serializer[Any]):
    drafts = RunbookVersionSerializer(many=True)
    notes = texts(help_text="Why something did not become a draft.")
    warnings = texts(help_text="What to know about the drafts before approving them.")
    document = serializers.IntegerField(source="document.pk", allow_null=True)


class TriedCheckSerializer(Serializer[Any]):
    check = serializers.CharField()
    outcome = serializers.ChoiceField(Outcome.choices)
    explanation = serializers.CharField()
    evidence = serializers.IntegerField(source="evidence.pk", allow_null=True)
    never_recorded = serializers.BooleanField()


class TrialSerializer(Serializer[Any]):
    incident = serializers.IntegerField(source="incident.pk")
    alert = serializers.CharField(
        source="alert.name", allow_null=True, help_text="Null if it detects none of the alerts."
    )
    finding = serializers.CharField(allow_blank=True, help_text="The failure mode that it detects.")
    would_match = serializers.BooleanField()
    checks = TriedCheckSerializer(many=True)


class BacktestCaseSerializer(Serializer[Any]):
    verdict = serializers.ChoiceField(Verdict.choices)
    confirmed_cause = serializers.CharField(source="cause.summary", allow_null=True)
    trial = TrialSerializer()


class BacktestSerializer(Serializer[Any]):
    matched = serializers.IntegerField()
    counts = serializers.DictField(child=serializers.IntegerField(), help_text="By verdict.")
    truncated = serializers.BooleanField(help_text="Older incidents were left out.")
    cases = BacktestCaseSerializer(many=True)
