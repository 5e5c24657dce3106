"""A model's draft of a report's prose. People decide whether any of it is used."""

from typing import Annotated

from django.db import transaction
from django.utils.translation import gettext as _
from pydantic import BaseModel, StringConstraints

from aiops.connectors.llm import ModelError
from aiops.core import clock
from aiops.core.errors import RefusedError
from aiops.core.redaction import redact
from aiops.core.roles import Actor
from aiops.core.text import as_typed
from aiops.jobs import queue
from aiops.jobs.models import Job
from aiops.jobs.queue import JobKind, Queue
from incidents.actions import require_access
from incidents.investigation.gateway import Gateway, has_model
from learning.models import Report, ReportDraft
from learning.reports.content import Content
from learning.reports.document import parts_of, title_of
from learning.sections import literal

DRAFT = JobKind("incident.draft_report", Queue.INVESTIGATION)

_WRITE_IT = """\
The data is an incident's post-mortem, as facts and machine-made prose. Reword it for a manager \
who was not there: plain text without markup, a short paragraph for each section, and no blame.
Use only what the data says. Invent no figure, time, customer or cause. Where it says that the \
cause is unknown, unconfirmed or ruled out, or that no fix was verified, say so too.
`lessons`: what went well or badly, by the timeline and the comments; empty if they do not say."""

_Prose = Annotated[str, StringConstraints(max_length=3000)]


class _Drafted(BaseModel):
    summary: _Prose
    impact: _Prose = ""
    cause: _Prose = ""
    response: _Prose = ""
    outcome: _Prose = ""
    lessons: _Prose = ""


def request_draft(incident_id: int, *, actor: Actor) -> None:
    require_access(incident_id, actor)
    if not has_model():
        raise RefusedError(_("No model is configured."))
    queue.enqueue(DRAFT, incident_id)


def is_being_drafted(incident_id: int) -> bool:
    return Job.objects.filter(kind=DRAFT.name, key=incident_id).exists()


def draft_prose(incident_id: int) -> None:
    if (report := Report.objects.filter(incident=incident_id).last()) is None:
        return
    data = {
        part.name: {
            "prose": part.words.text if part.words and not part.outdated else part.paragraphs,
            "facts": [
                {
                    listed.heading or "facts": [
                        f"{it.label} {it.signed}".strip() for it in listed.facts
                    ]
                }
                for listed in part.lists
            ],
        }
        for part in parts_of(report)
    }
    sections, error = {}, ""
    try:
        said = Gateway(incident_id).ask(
            _Drafted, "draft a post-mortem", _WRITE_IT, {"title": title_of(report), **data}
        )
        sections = {name: _as_text(text) for name, text in said if text.strip()}
    except ModelError as failure:
        error = redact(str(failure))
    basis = Content.model_validate(report.content).basis
    with transaction.atomic():
        queue.hold_lease()
        ReportDraft.objects.update_or_create(
            incident_id=incident_id,
            defaults={
                "created_at": clock.now(),
                "sections": sections,
                "basis": basis,
                "error": error,
            },
        )


def _as_text(said: str) -> str:
    """A model's words make no link, image or markup of their own."""
    return "\n\n".join(filter(None, map(literal, redact(as_typed(said)).split("\n"))))
