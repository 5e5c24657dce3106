from django import template
from django.utils.translation import gettext

from aiops.core.roles import Actor, Role
from aiops.core.types import JsonObject
from aiops.queries.runbooks import visible_versions
from aiops.workflows.learning import run_backtest
from aiops.workflows.runbook_links import drafts_of, runbook_url, version_url
from incidents.models import Incident
from runbooks import records, review
from runbooks.backtest import Backtest, Case, Verdict
from runbooks.models import AllowedRunbook, RunbookVersion

register = template.Library()
register.filter("page_of", version_url)
register.filter("page_of_its_runbook", runbook_url)
register.filter("warnings_about", review.warnings_about)

MOST_ON_HOME = 5
_TONES = {
    "active": "good",
    "draft": "warn",
    "changes_requested": "busy",
    "rejected": "bad",
    "agrees": "good",
    "disagrees": "bad",
    "missed": "warn",
    "not_recorded": "warn",
    "unconfirmed": "busy",
}
_DIFF_TAGS = {"+": "ins", "-": "del", "@": "small"}


@register.filter
def review_tone(word: str) -> str:
    """Of a version's status, or a backtest's verdict."""
    return _TONES.get(word, "plain")


@register.filter
def by_verdict(backtest: Backtest) -> list[tuple[Verdict, list[Case]]]:
    """What speaks against the runbook comes first."""
    groups = {it: [case for case in backtest.cases if case.verdict is it] for it in Verdict}
    return [(verdict, cases) for verdict, cases in groups.items() if cases]


@register.filter
def is_allow_listed(version: RunbookVersion) -> bool:
    """A new name may be on the list already."""
    names = [version.runbook.name, version.new_name or version.runbook.name]
    return AllowedRunbook.objects.filter(runbook__name__in=names).exists()


@register.simple_tag
def diff_lines(
    version: RunbookVersion, base: RunbookVersion | None = None
) -> list[tuple[str, str]]:
    """Each with the element that shows it."""
    lines = review.diff(version, base)[2:]
    shown = [(_DIFF_TAGS.get(line[0], "span"), "⋯" if line[0] == "@" else line) for line in lines]
    return shown[1:]


@register.simple_tag
def backtest_of(version: RunbookVersion, actor: Actor) -> Backtest:
    """The runbooks app lies below the one that knows confirmed causes, so its admin asks here."""
    return run_backtest(version.definition, actor=actor)


@register.inclusion_tag("console/runbooks/waiting.html")
def runbooks_waiting(actor: Actor) -> JsonObject:
    """Drafts that the actor can review, or has been asked to change."""
    versions = visible_versions(actor).order_by("pk")
    reviews = actor.can(Role.APPROVER) and actor.team_ids is None
    drafts = list(versions.filter(status="draft")[: MOST_ON_HOME + 1]) if reviews else []
    mine = versions.filter(status="changes_requested", author_user_id=actor.user_id)
    return {
        "versions": [*drafts[:MOST_ON_HOME], *mine[:MOST_ON_HOME]],
        "more": len(drafts) > MOST_ON_HOME,
    }


@register.inclusion_tag("console/runbooks/suggestions.html")
def runbook_suggestions(actor: Actor) -> JsonObject:
    return {"suggestions": records.suggestions() if actor.can(Role.ADMIN) else []}


@register.inclusion_tag("console/runbooks/drafts.html")
def drafts_from(incident: Incident) -> JsonObject:
    return {"versions": drafts_of(incident)}


@register.filter
def worded(prose: str) -> str:
    """A starter runbook's prose in the reader's language. Any other stays as it is."""
    return gettext(prose)
