"""What the API answers with. What it accepts is in `commands`."""

from functools import cache
from typing import Any

from rest_framework import serializers
from rest_framework.serializers import ModelSerializer, Serializer

from aiops.audit.models import AuditEntry
from aiops.commands import offered
from aiops.queries.situation import Situation
from incidents.alerts.models import Alert, Silence
from incidents.catalog.models import Change
from incidents.catalog.resource import RESOURCE_PARTS
from incidents.evidence.models import CheckResult, Evidence
from incidents.facts import store
from incidents.followups.models import FollowUp
from incidents.investigation.models import Diagnosis, Exchange, Hypothesis, Question, Suspect
from incidents.investigation.usage import model_calls
from incidents.models import Incident
from incidents.notify.models import KnownIssue, Page
from remediation.models import ApprovalRequest, Decision, Execution, GateResult, Plan, Step


def of_model(model: Any, fields: str, name: str = "", /, **declared: Any) -> Any:
    """A serializer of the named fields of `model`, and of those `declared`."""
    meta = type("Meta", (), {"model": model, "fields": [*fields.split(), *declared]})
    name = f"{name or model.__name__}Serializer"
    return type(name, (ModelSerializer,), {"Meta": meta, **declared})


def of_fields(name: str, /, **fields: Any) -> Any:
    return type(f"{name}Serializer", (Serializer,), fields)


def texts(**options: Any) -> Any:
    return serializers.ListField(child=serializers.CharField(), **options)


def name_of(relation: str) -> Any:
    return serializers.CharField(source=f"{relation}.name", allow_null=True)


_RESOURCE = " ".join(["environment", *RESOURCE_PARTS])

AlertSerializer = of_model(
    Alert,
    f"id name status severity {_RESOURCE} starts_at ends_at fingerprint incident labels "
    "annotations links group_reason muted_reason quiet received_at",
    quiet=serializers.ChoiceField(Alert.Quiet.choices, allow_blank=True),
    source=name_of("source"),
)
IncidentSerializer = of_model(
    Incident,
    f"id title description status status_reason status_since severity origin {_RESOURCE} impact "
    "tier created_at acknowledged_at acknowledged_by snoozed_until resolved_at merged_into "
    "previous",
    team=name_of("team"),
    assignee=serializers.CharField(source="assignee.username", allow_null=True),
    pullbacks=serializers.IntegerField(source="relapses"),
)
SilenceSerializer = of_model(
    Silence,
    "id matchers starts_at ends_at comment created_by incident forwarding_error",
    source=name_of("source"),
    state=serializers.CharField(help_text="pending, active or ended"),
    forwarding=serializers.CharField(help_text="To Alertmanager: empty, pending or done."),
)
FollowUpSerializer = of_model(
    FollowUp,
    "id incident title due_on created_at done_at ticket_key ticket_url ticket_error",
    owner=serializers.CharField(source="owner.username", allow_null=True),
    ticket_state=serializers.CharField(help_text="Empty, requested, sent, made or failed."),
)
AuditEntrySerializer = of_model(
    AuditEntry,
    "id at kind event actor incident_id object_type object_id summary before after context",
)
KnownIssueSerializer = of_model(
    KnownIssue,
    "id incident owner until note chronic severity occurrences last_seen_at",
    title=serializers.CharField(source="incident.title"),
)
ChangeSerializer = of_model(Change, f"id at kind summary author url {_RESOURCE}")
EvidenceSerializer = of_model(
    Evidence, "id at probe args component asked_by query summary values shape data error"
)
ExchangeSerializer = of_model(
    Exchange, "id at purpose model request response error input_tokens output_tokens cost seconds"
)
CheckSerializer = of_model(CheckResult, "id definition outcome explanation evidence pinned_by")
DiagnosisSerializer = of_model(
    Diagnosis,
    "id created_at source tier confirmed component failure_mode summary advice confidence "
    "reasons reference proposal",
    checks=CheckSerializer(source="decisive_checks", many=True),
)
ApprovalSerializer = of_model(
    ApprovalRequest,
    "id state people_needed expires_at decided_by reason",
    approved_by=serializers.SlugRelatedField("name", source="approvals", many=True, read_only=True),
)
PlanSerializer = of_model(
    Plan,
    "id created_at summary risk required_role runbook runbook_version",
    steps=of_model(
        Step,
        "id position kind rollback needs condition if_holds action args target_name change undo "
        "holds items warnings state started_at due_at answered_by finished_at result undo_result",
    )(many=True),
    decisions=of_model(Decision, "at stage mode shadow reasons")(many=True),
    request=ApprovalSerializer(allow_null=True),
    execution=of_model(
        Execution,
        "state unattended reason soak_until watch_until settled_at",
        gates=of_model(GateResult, "gate at verdict explanation")(many=True),
    )(allow_null=True),
)
SuspectSerializer = of_model(Suspect, "rank component score reason stands_out evidence")
HypothesisSerializer = of_model(
    Hypothesis,
    "number description component failure_mode prior status verdict confidence citations",
    checks=CheckSerializer(many=True),
)
PageSerializer = of_model(
    Page,
    "id reason quiet text created_at sent_at",
    channel=serializers.CharField(source="message.channel.name"),
    state=serializers.CharField(),
)
QuestionSerializer = of_model(Question, "id from_agent asked_by asked_at text answer closed_at")


class CandidateSerializer(Serializer[Any]):
    name = serializers.CharField()
    score = serializers.FloatField()
    reasons = texts()


class LookNoteSerializer(Serializer[Any]):
    component = serializers.CharField(allow_blank=True)
    text = serializers.CharField()


class IncidentDetailSerializer(Serializer[Situation]):
    """An incident with its cause, its plan and what the token may do to it now."""

    alert_count = serializers.IntegerField(source="context.alert_count")
    firing_count = serializers.IntegerField(source="context.firing_count")
    services = texts(source="context.services")
    candidates = CandidateSerializer(source="context.candidates", many=True)
    suspects = SuspectSerializer(source="incident.suspects", many=True)
    status_reason = serializers.CharField(allow_blank=True)
    diagnosis = DiagnosisSerializer(
        source="headline.diagnosis",
        allow_null=True,
        help_text="The best explanation so far. Its id is 0 while it is only the look's.",
    )
    looked_at = serializers.DateTimeField(source="look.at", allow_null=True)
    effects = LookNoteSerializer(source="notes.effects", many=True)
    also_noticed = LookNoteSerializer(source="notes.also_noticed", many=True)
    healthy = LookNoteSerializer(source="notes.healthy", many=True)
    unread = LookNoteSerializer(source="notes.unread", many=True)
    links = serializers.DictField(
        child=serializers.CharField(), help_text="The alerts' Runbook and Dashboard."
    )
    hypotheses = HypothesisSerializer(source="run.hypotheses", many=True, default=list)
    questions = QuestionSerializer(many=True)
    follow_ups = FollowUpSerializer(many=True)
    plan = PlanSerializer(allow_null=True)
    approval = ApprovalSerializer(allow_null=True, help_text="Only while one waits.")
    known_issue = KnownIssueSerializer(allow_null=True)
    facts = serializers.SerializerMethodField()
    model_calls = serializers.SerializerMethodField()
    actions = serializers.SerializerMethodField()

    def to_representation(self, instance: Situation) -> dict[str, Any]:
        return super(IncidentDetailSerializer, _built_once()).to_representation(instance)

    def get_fields(self) -> dict[str, Any]:
        listed = IncidentSerializer().get_fields()
        for name, field in listed.items():
            field.source = f"incident.{field.source or name}"
        return listed | super().get_fields()

    def get_facts(self, now: Situation) -> dict[str, Any]:
        snapshot = store.current(now.incident.pk)
        return {"version": snapshot.version} | {
            field.value: {"value": fact.value, "standing": fact.standing}
            for field, fact in snapshot.state.facts.items()
        }

    def get_model_calls(self, now: Situation) -> int:
        return model_calls(now.incident.pk)

    def get_actions(self, now: Situation) -> list[str]:
        return [command.slug() for command in offered(now)]


@cache
def _built_once() -> IncidentDetailSerializer:
    """To build its 200 fields takes longer than to fill them, and none depends on the request."""
    return IncidentDetailSerializer()
