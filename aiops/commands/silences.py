"""Silences that are written as matchers."""

from datetime import timedelta
from typing import Annotated

from django.utils.translation import gettext_noop as _
from pydantic import BeforeValidator, Field, StringConstraints

from aiops.commands.base import Command, Line
from aiops.core.durations import Duration
from aiops.core.roles import Actor, Role
from aiops.queries.silences import Covered, covered_by, silence_of
from incidents.alerts import silences
from incidents.alerts.matchers import LONGEST_TEXT, join_matchers, parse_matchers
from incidents.alerts.models import Silence

MatcherText = Annotated[
    str,
    StringConstraints(min_length=1, max_length=LONGEST_TEXT, pattern=r"^[^\x00]*$"),
    BeforeValidator(join_matchers),
    Field(description=_('As in Alertmanager: service="cart", severity=~"warning|info"')),
]


class PreviewSilence(Command):
    name, label, role = "preview_silence", _("Preview"), Role.VIEWER
    about = _("Lists the firing alerts that these matchers would silence, and changes nothing.")

    matchers: MatcherText

    def run(self, actor: Actor) -> Covered:
        return covered_by(Silence(matchers=str(parse_matchers(self.matchers))), actor)


class MakeSilence(Command):
    name, label = "make_silence", _("New silence")
    about = _("For this long, the alerts that match page nobody and open no incident.")
    expected = ("comment",)

    matchers: MatcherText
    duration: Duration = Field(timedelta(hours=2), description=_("Such as 30m, 2h or 1d."))
    comment: Line = Field("", title=_("Why"))

    def run(self, actor: Actor) -> Silence:
        return silences.make(self.matchers, self.duration, self.comment, actor=actor)


class ExtendSilence(Command):
    name, label = "extend_silence", _("Extend")
    about = _("Moves the end of the silence later by this much.")

    duration: Duration = Field(timedelta(hours=2), description=_("Such as 30m, 2h or 1d."))

    def run(self, silence_id: int, actor: Actor) -> Silence:
        return silences.extend(silence_of(silence_id, actor).pk, self.duration, actor=actor)


class EndSilence(Command):
    name, label = "end_silence", _("End now")
    about = _("Ends the silence. Its alerts page again if they still fire.")

    def run(self, silence_id: int, actor: Actor) -> Silence:
        return silences.end(silence_of(silence_id, actor).pk, actor=actor)
