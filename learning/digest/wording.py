"""A week's figures in the reader's language."""

from collections.abc import Iterator

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from learning.digest.figures import WeekFigures
from learning.sections import Line, Section

_LONGEST_NAME = 120


def sections_of(week: WeekFigures) -> list[Section]:
    sections = {
        _("Pages at night"): _nights(week),
        _("Noisiest rules"): _rules(week),
        _("Noise reduction"): _noise(week),
        _("Fixes that keep being needed"): _fixes(week),
        _("Reviews waiting"): _reviews(week),
        _("Model spend"): _spend(week),
    }
    return [Section(name, list(lines) or [Line(_("None."))]) for name, lines in sections.items()]


def _nights(week: WeekFigures) -> Iterator[Line]:
    if not week.pages:
        return
    starts, ends = week.night_hours
    counts = {"night": week.night_pages, "all": week.pages, "starts": starts, "ends": ends}
    yield Line(_("Between %(starts)d:00 and %(ends)d:00: %(night)d of %(all)d.") % counts)
    for each in week.night_incidents:
        pages = ngettext("%(count)d page", "%(count)d pages", each.pages) % {"count": each.pages}
        yield Line(pages, f"#{each.id} {each.title[:_LONGEST_NAME]}", url=f"/incidents/{each.id}/")


def _rules(week: WeekFigures) -> Iterator[Line]:
    for rule in week.noisiest_rules:
        counts = _("alerts: %(alerts)d; incidents: %(incidents)d") % dict(rule)
        yield Line(counts, rule.name[:_LONGEST_NAME])


def _noise(week: WeekFigures) -> Iterator[Line]:
    if week.alerts:
        counts = _("alerts: %(alerts)d; incidents: %(incidents)d; pages: %(pages)d") % dict(week)
        removed = (week.alerts - week.incidents) * 100 // week.alerts
        yield Line(counts, f"{removed}%")


def _fixes(week: WeekFigures) -> Iterator[Line]:
    for fix in week.repeated_fixes:
        times = ngettext("%(times)d time", "%(times)d times", fix.times) % dict(fix)
        yield Line(times, _("%(action)s on %(target)s") % dict(fix))


def _reviews(week: WeekFigures) -> Iterator[Line]:
    yield from (Line(name) for name in week.oldest_reviews)
    if more := week.reviews_waiting - len(week.oldest_reviews):
        yield Line(ngettext("And %(count)d more.", "And %(count)d more.", more) % {"count": more})


def _spend(week: WeekFigures) -> Iterator[Line]:
    for spend in week.model_spend:
        figures = _("calls: %(calls)d; tokens: %(tokens)d; cost: %(cost).2f") % dict(spend)
        yield Line(figures, spend.model)
