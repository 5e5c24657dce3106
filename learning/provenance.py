"""Which runbook a past incident's fix belongs to."""

from django.db.models import Q

from incidents.investigation.models import Diagnosis
from learning.models import CorpusEntry, Match
from runbooks.matching import fix_version_id
from runbooks.models import RunbookVersion
from runbooks.versions import withdrawn


def retired_source(entry: CorpusEntry) -> RunbookVersion | None:
    """A retired version that proposed its fix or was drafted from it.

    A fix is handed on from incident to incident, so those that it was recalled from count too.
    """
    entries, seen, sources = [entry], {entry.incident_id}, Q(pk__in=[])
    while entries:
        each = entries.pop()
        sources |= Q(source_incident=each.incident_id)
        if each.proposal and each.diagnosis and (version := fix_version_id(each.diagnosis)):
            sources |= Q(pk=version)
        if each.diagnosis and each.diagnosis.source == Diagnosis.Source.SIMILAR:
            recalled = Match.objects.filter(
                incident=each.incident_id, outcome=Match.Outcome.CONFIRMED
            )
            for match in recalled.exclude(entry__incident__in=seen).select_related(
                "entry__diagnosis"
            ):
                seen.add(match.entry.incident_id)
                entries.append(match.entry)
    versions = RunbookVersion.objects.filter(sources).select_related("runbook")
    return next(filter(withdrawn, versions.order_by("pk")), None)
