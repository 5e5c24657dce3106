"""Takes in a runbook that was written as prose."""

from dataclasses import dataclass
from pathlib import PurePath

from django.db import transaction
from django.utils.translation import gettext as _
from pydantic import BaseModel, ValidationError

from aiops.connectors.llm import ModelError
from aiops.core.errors import RefusedError, describe
from aiops.core.language import recorded
from aiops.core.locks import lock_name
from aiops.core.redaction import redact_json
from aiops.core.roles import Actor
from incidents.evidence.checks import Check
from incidents.evidence.probes import PROBES
from incidents.investigation.gateway import Gateway, has_model
from incidents.investigation.prompts import signature
from learning.drafting.from_incident import free_name
from learning.knowledge import add_document
from learning.models import KnowledgeDocument
from runbooks import review, versions
from runbooks.models import RunbookVersion
from runbooks.schema import Definition

# A longer document is a handbook, and no one runbook.
MAX_DRAFTED_CHARACTERS = 30_000

_READ_IT = """\
The data is a runbook in prose. Restate it, in its own language, and add nothing to it.
`alerts`: the alert names that it mentions, spelt as it does.
`checks`: the observations by which it tells this fault from others, each as a probe below, one of \
its values and a comparison. Leave `target` out. Arguments may hold ${service}, ${namespace}, \
${host}, ${instance} and ${labels.NAME}.
`steps`: what it tells a person to do to mend the fault, in order.
`escalate`: what it says to do if that does not help.
Probes:
"""


class _Restated(BaseModel):
    """It has no place for an action: each step becomes a task for a person."""

    title: str
    alerts: list[str]
    cause: str
    failure_mode: str
    checks: list[Check]
    steps: list[str]
    escalate: str


@dataclass(frozen=True)
class Imported:
    document: KnowledgeDocument
    version: RunbookVersion | None
    # Why there is no draft.
    reason: str = ""


def import_prose(name: str, content: bytes, *, actor: Actor) -> Imported:
    """It goes into the knowledge base, whatever becomes of the draft."""
    document = add_document(name, content, actor=actor)
    drafts = RunbookVersion.objects.filter(document=document.name).order_by("pk")
    earlier = drafts.last()
    if earlier and earlier.created_at >= document.added_at:
        return Imported(document, earlier)
    try:
        return Imported(document, _save(_restate(document), document, earlier, actor))
    except (ModelError, RefusedError) as error:
        return Imported(document, None, str(error))
    except ValidationError as error:
        reason = _("The model's draft is not a valid runbook: %s.") % describe(error)
        return Imported(document, None, reason)


def _restate(document: KnowledgeDocument) -> Definition:
    if not has_model():
        raise RefusedError(_("No model is configured."))
    text = "\n\n".join(f"{chunk.heading}\n{chunk.text}" for chunk in document.chunks.all())
    if len(text) > MAX_DRAFTED_CHARACTERS:
        raise RefusedError(
            _("It has more than %d characters; split it into one file for each fault.")
            % MAX_DRAFTED_CHARACTERS
        )
    probes = "\n".join(
        f"- {signature(name, probe, ['target'])} Gives: {', '.join(probe.gives)}."
        for name, probe in PROBES.items()
    )
    data = {"name": document.name, "text": text}
    said = Gateway(None).ask(_Restated, "draft a runbook from prose", _READ_IT + probes, data)
    written = f"{document.name}\n{text}".casefold()
    alerts = [alert for alert in said.alerts if alert.casefold() in written]
    if not alerts:
        raise RefusedError(_("It names no alert to detect the fault by."))
    body = {
        "name": "unnamed",
        "title": said.title,
        "detect": {"alerts": alerts},
        "diagnose": said.model_dump(mode="json", include={"cause", "failure_mode", "checks"}),
        "action": [{"human": step} for step in said.steps],
        "escalate": said.escalate,
    }
    return Definition.model_validate(redact_json(body))


@transaction.atomic
def _save(
    definition: Definition,
    document: KnowledgeDocument,
    earlier: RunbookVersion | None,
    actor: Actor,
) -> RunbookVersion:
    lock_name(versions.LOCK)
    name = earlier.runbook.name if earlier else free_name(PurePath(document.name).stem)
    note = recorded(
        "A model restated %(document)s. Its steps are tasks for a person; "
        "replace those that an action can do.",
        document=document.name,
    )
    version = review.save_draft(
        definition.model_copy(update={"name": name}),
        actor=actor,
        note=note,
        replaces=earlier.pk if earlier and review.wrote(actor, earlier) else None,
        origin=RunbookVersion.Origin.DOCUMENT,
    )
    version.document = document.name
    version.save(update_fields=["document"])
    return version
