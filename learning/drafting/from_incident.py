"""Turns a verified, confirmed incident into a draft runbook."""

from contextlib import suppress

from django.db import transaction
from django.utils.text import slugify
from pydantic import BaseModel, Field, ValidationError

from aiops.audit import trail
from aiops.audit.models import AuditEntry
from aiops.connectors.llm import ModelError
from aiops.core import rows
from aiops.core.errors import RefusedError, describe
from aiops.core.language import recorded
from aiops.core.locks import lock_name
from aiops.core.names import unused_name
from aiops.core.redaction import redact
from aiops.core.roles import SYSTEM, Actor
from incidents import lifecycle
from incidents.investigation.gateway import Gateway, has_model
from incidents.investigation.models import Diagnosis
from incidents.models import Incident
from learning.drafting.duplicates import closest, merged
from learning.drafting.lessons import Lesson, lesson_of
from learning.proof import Proof, proof_of
from runbooks import versions
from runbooks.matching import fix_version_id
from runbooks.models import Runbook, RunbookVersion
from runbooks.schema import Definition

Origin, Status = RunbookVersion.Origin, RunbookVersion.Status

_WORD_IT = """\
Word this runbook for an engineer who is on call, in the language of its cause. It was built from \
one incident: word it for every later case of the same fault. In `cause` and `escalate`, write \
${service} or ${host} for the thing that alerts, and leave out times and figures of that one day. \
Give one name for each check, in order, saying what is true if it holds. `escalate` is advice for \
the person who takes over if the fix fails. State nothing that the data does not support."""


class _Wording(BaseModel):
    """All that a model has a say in."""

    title: str = Field(min_length=1, max_length=200)
    cause: str = Field(min_length=1, max_length=600)
    check_names: list[str]
    escalate: str = Field(max_length=1000)


def draft_from_incident(incident_id: int) -> RunbookVersion | None:
    """Safe to run at any time. A draft whose incident is no longer proven is withdrawn."""
    incident = rows.get(Incident, incident_id)
    proof = proof_of(incident)
    _withdraw_unproven(incident, proof)
    if proof is None or not _is_news(incident, proof):
        return None
    try:
        lesson = lesson_of(incident, proof)
        nearest = closest(lesson)
        definition = merged(nearest.definition, lesson) if nearest else _worded(lesson)
    except (RefusedError, ValidationError) as error:
        _explain_once(incident, describe(error) if isinstance(error, ValidationError) else error)
        return None
    return _save(definition, lesson, proof, nearest) if definition else None


def free_name(wanted: str) -> str:
    """Call it under the runbooks' lock."""
    stem = slugify(wanted)[:80].strip("-_") or "runbook"
    return unused_name(stem, Runbook.objects.written())


def _is_news(incident: Incident, proof: Proof) -> bool:
    """What a runbook found or fixed is in that runbook already."""
    by_runbook = proof.diagnosis.source == Diagnosis.Source.RUNBOOK
    if by_runbook or fix_version_id(proof.diagnosis):
        return False
    drafted = incident.runbook_drafts.filter(created_at__gte=proof.diagnosis.created_at)
    return not drafted.exclude(status=Status.REJECTED, status_by=SYSTEM.name).exists()


def _withdraw_unproven(incident: Incident, proof: Proof | None) -> None:
    drafts = incident.runbook_drafts.filter(origin=Origin.INCIDENT, status__in=RunbookVersion.OPEN)
    if proof:
        drafts = drafts.filter(created_at__lt=proof.diagnosis.created_at)
    if drafts.exists():
        why = recorded("The incident that it was made from no longer proves it.")
        with transaction.atomic():
            lock_name(versions.LOCK)
            for draft in drafts:
                versions.move(draft, "reject", SYSTEM, why)


def _worded(lesson: Lesson) -> Definition:
    plain, body = lesson.definition, lesson.definition.compact()
    if not has_model():
        return plain
    with suppress(ModelError, ValidationError):
        said = Gateway(lesson.incident.pk).ask(_Wording, "word a runbook", _WORD_IT, body)
        body |= {"title": redact(said.title), "escalate": redact(said.escalate)}
        body["diagnose"]["cause"] = redact(said.cause)
        for check, name in zip(body["diagnose"]["checks"], said.check_names, strict=False):
            check["name"] = check.get("name") or redact(name[:200])
        return Definition.model_validate(body)
    return plain


@transaction.atomic
def _save(
    definition: Definition, lesson: Lesson, proof: Proof, nearest: RunbookVersion | None
) -> RunbookVersion | None:
    incident = lifecycle.lock_one(lesson.incident.pk)
    lock_name(versions.LOCK)
    # A model takes time, in which the cause may have been rejected.
    if proof_of(incident) != proof or not _is_news(incident, proof):
        return None
    if (now_nearest := closest(lesson)) != nearest:
        # Another incident's draft, or a review, came first.
        nearest = now_nearest
        if not (again := merged(nearest.definition, lesson) if nearest else lesson.definition):
            return None
        definition = again
    if nearest is None:
        definition = definition.model_copy(update={"name": free_name(definition.name)})
    elif now_nearest and now_nearest.origin == Origin.INCIDENT and now_nearest.is_open:
        versions.move(now_nearest, "replace", SYSTEM)
    return versions.add_version(
        definition,
        _author(proof.diagnosis),
        origin=Origin.INCIDENT,
        source_incident=incident,
        note=" ".join(lesson.notes),
    )


def _author(diagnosis: Diagnosis) -> Actor:
    """Whoever chose the checks and the plan, so that another person reviews them."""
    if diagnosis.source != Diagnosis.Source.PERSON:
        return SYSTEM
    return Actor(diagnosis.author, user_id=diagnosis.author_user_id)


def _explain_once(incident: Incident, reason: object) -> None:
    summary = recorded("No runbook was drafted. %(reason)s", reason=str(reason))
    told = AuditEntry.objects.filter(incident_id=incident.pk, event="runbook_not_drafted")
    if not told.filter(summary=redact(summary)).exists():
        kind = trail.Kind.INVESTIGATION
        trail.record(kind, "runbook_not_drafted", SYSTEM, summary, incident_id=incident.pk)
