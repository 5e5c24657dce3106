"""Runbooks and their versions, as one actor may see them."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _

from aiops.core.roles import Actor
from aiops.queries.base import one
from aiops.workflows.learning import run_backtest
from incidents.models import Incident
from runbooks.backtest import Backtest
from runbooks.models import LiveTrial, Runbook, RunbookVersion
from runbooks.records import Record, records

Status = RunbookVersion.Status


@dataclass(frozen=True)
class Entry:
    runbook: Runbook
    # The active version or, if there is none, the latest.
    current: RunbookVersion
    # The latest that waits for a review.
    waiting: RunbookVersion | None
    record: Record

    @property
    def active(self) -> RunbookVersion | None:
        return self.current if self.current.status == Status.ACTIVE else None


def visible_versions(actor: Actor) -> QuerySet[RunbookVersion]:
    """A draft quotes its incident, so until it is approved it is as private as that is."""
    versions = RunbookVersion.objects.select_related("runbook")
    if actor.team_ids is None:
        return versions
    return versions.filter(
        Q(status__in=RunbookVersion.APPROVED)
        | Q(source_incident=None)
        | Q(source_incident__in=Incident.objects.visible_to(actor))
    )


def visible_runbooks(actor: Actor, words: str = "") -> QuerySet[Runbook]:
    versions = visible_versions(actor)
    if words:
        versions = versions.filter(
            Q(runbook__name__icontains=words)
            | Q(body__title__icontains=words)
            | Q(body__title__in=_starter_titles_shown_with(words))
            | Q(body__detect__icontains=words)
        )
    return Runbook.objects.filter(pk__in=versions.values("runbook"))


def entries(runbooks: Sequence[Runbook], actor: Actor) -> list[Entry]:
    versions = visible_versions(actor).filter(runbook__in=runbooks)

    def latest(among: QuerySet[RunbookVersion]) -> dict[int, RunbookVersion]:
        found = among.order_by("runbook_id", "-number").distinct("runbook_id")
        return {version.runbook_id: version for version in found}

    current = latest(versions) | latest(versions.filter(status=Status.ACTIVE))
    waiting = latest(versions.filter(status=Status.DRAFT))
    record_of = records([runbook.name for runbook in runbooks])
    return [Entry(it, current[it.pk], waiting.get(it.pk), record_of[it.name]) for it in runbooks]


def runbook_named(name: str, actor: Actor) -> Runbook:
    return one(visible_runbooks(actor), pk=_id_of(name))


def entry_named(name: str, actor: Actor) -> Entry:
    return entries([runbook_named(name, actor)], actor)[0]


def version_named(runbook: str, number: int, actor: Actor) -> RunbookVersion:
    return one(visible_versions(actor), runbook=_id_of(runbook), number=number)


def version_of(version_id: int, actor: Actor) -> RunbookVersion:
    return one(visible_versions(actor), pk=version_id)


def backtest_of(version_id: int, actor: Actor) -> Backtest:
    return run_backtest(version_of(version_id, actor).definition, actor=actor)


def _id_of(name: str) -> int:
    """Links that were made before a rename still lead to it."""
    runbook = Runbook.objects.written().named(name)
    return runbook.pk if runbook else 0


def _starter_titles_shown_with(words: str) -> list[str]:
    """They are stored in English, and searched as the reader sees them."""
    starters = RunbookVersion.objects.filter(origin=RunbookVersion.Origin.LIBRARY)
    titles = starters.values_list("body__title", flat=True)
    return [title for title in titles if words.casefold() in _(title).casefold()]


def live_trial(trial_id: int, actor: Actor) -> LiveTrial:
    """Only whoever asked for it may follow it."""
    visible = Incident.objects.visible_to(actor)
    return one(LiveTrial.objects.filter(user=actor.user_id or 0, incident__in=visible), pk=trial_id)
