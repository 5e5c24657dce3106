"""What is left to do after an incident."""

from datetime import date

from django.utils.translation import gettext_noop as _
from pydantic import Field

from aiops.commands.base import Id, IncidentCommand, Line
from aiops.commands.oncall import user_named
from aiops.core.roles import Actor
from aiops.queries.situation import Situation
from incidents.followups import items, tickets


class AddFollowUp(IncidentCommand):
    name, label = "add_follow_up", _("Add a follow-up")
    about = _("Notes something that is left to do. The hand-over shows it when it is due.")

    title: Line = Field(min_length=1, title=_("What is to be done?"))
    owner: Line
    due_on: date = Field(title=_("Due"))

    def run(self, incident_id: int, actor: Actor) -> None:
        items.add(incident_id, self.title, user_named(self.owner), self.due_on, actor=actor)


class _OnFollowUp(IncidentCommand):
    implied = ("follow_up",)

    follow_up: Id

    @classmethod
    def offered(cls, now: Situation) -> bool:
        return bool(now.follow_ups)


class EditFollowUp(_OnFollowUp):
    name, label = "edit_follow_up", _("Change the follow-up")
    about = _("A ticket that has been made stays as it is.")

    title: Line = Field(min_length=1, title=_("What is to be done?"))
    owner: Line
    due_on: date = Field(title=_("Due"))

    def run(self, incident_id: int, actor: Actor) -> None:
        owner = user_named(self.owner)
        items.edit(incident_id, self.follow_up, self.title, owner, self.due_on, actor=actor)


class CompleteFollowUp(_OnFollowUp):
    name, label = "complete_follow_up", _("Mark as done")
    about = _("Takes the follow-up off the hand-over.")

    def run(self, incident_id: int, actor: Actor) -> None:
        items.set_done(incident_id, self.follow_up, True, actor=actor)


class ReopenFollowUp(_OnFollowUp):
    name, label = "reopen_follow_up", _("Reopen the follow-up")
    about = _("Puts the follow-up back on the hand-over.")

    def run(self, incident_id: int, actor: Actor) -> None:
        items.set_done(incident_id, self.follow_up, False, actor=actor)


class MakeTicket(_OnFollowUp):
    name, label = "make_ticket", _("Make a ticket")
    about = _("Makes the follow-up's ticket in a tracker. Asking twice makes one.")

    tracker: Line = Field("", description=_("The connection's name, if there are several."))

    @classmethod
    def offered(cls, now: Situation) -> bool:
        return bool(now.trackers)

    def run(self, incident_id: int, actor: Actor) -> None:
        tickets.request(incident_id, self.follow_up, self.tracker, actor=actor)
