"""What a look saw beside the incident's cause, for those who read it later."""

from django.utils.translation import gettext as _
from pydantic import BaseModel

from incidents.alerts.confinement import Withheld
from incidents.investigation.look.telling import Note
from incidents.investigation.models import Diagnosis, Look


class Notes(BaseModel):
    effects: list[Note] = []
    also_noticed: list[Note] = []
    healthy: list[Note] = []
    unread: list[Note] = []

    def headed(self) -> list[tuple[str, str, list[Note]]]:
        """The lists that are not empty, with their names and headings."""
        headings = {
            "effects": _("What follows from it"),
            "also_noticed": _("Also noticed"),
            "healthy": _("Found healthy"),
            "unread": _("Could not be read"),
        }
        return [(name, headings[name], notes) for name, notes in self if notes]

    def without(self, withheld: Withheld) -> "Notes":
        def readable(note: Note) -> bool:
            return not withheld.covers(note.component) and withheld.text(note.text) == note.text

        return Notes(**{name: list(filter(readable, notes)) for name, notes in self})


def notes_of(look: Look | None, diagnosis: Diagnosis | None) -> Notes:
    """Where the look's own cause is not the one that is told, it is the first thing noticed."""
    if look is None:
        return Notes()
    notes = Notes.model_validate(look.account)
    if look.component and not (diagnosis and _tells_it(diagnosis, look)):
        notes.also_noticed.insert(0, Note(look.component, look.account["summary"]))
    if not diagnosis or diagnosis.component != look.component:
        notes.also_noticed, notes.effects = notes.also_noticed + notes.effects, []
    return notes


def _tells_it(diagnosis: Diagnosis, look: Look) -> bool:
    """In the words of this look, or of an earlier one that found the same."""
    if diagnosis.summary == look.account["summary"]:
        return True
    alike = Look.objects.filter(
        incident=look.incident_id, component=look.component, failure_mode=look.failure_mode
    )
    return alike.filter(account__summary=diagnosis.summary).exists()
