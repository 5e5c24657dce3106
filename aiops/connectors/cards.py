"""What is said about an incident, in a form that any channel can show, and the taps that answer."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import accumulate
from urllib.parse import urlsplit

from django.db.models import TextChoices
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, gettext_noop
from pydantic import BaseModel

from aiops.core.language import captioned, failure_mode_name

# Slack takes 3,000 characters in a block, and Feishu 30 KB in a card.
SECTION_ROOM = 2800
# The sections that come before all else.
CAUSE, ADVICE = gettext_noop("Cause"), gettext_noop("Advice")
_SEVERITIES = (gettext_noop("info"), gettext_noop("warning"), gettext_noop("critical"))
_ADDRESS = re.compile(r"://[^\s/]*|www\.[^\s/]+|(?<![\w./-])[\w.-]+\.[a-z]{2,}(?=/)", re.I | re.A)


class Phase(StrEnum):
    OPEN = "open"
    ACKNOWLEDGED = "acknowledged"
    CLOSED = "closed"


class Verb(TextChoices):
    ACKNOWLEDGE = "acknowledge", gettext_lazy("Acknowledge")
    SNOOZE = "snooze", gettext_lazy("Snooze for 1 h")
    APPROVE = "approve", gettext_lazy("Approve")
    DENY = "deny", gettext_lazy("Deny")
    TASK_DONE = "task_done", gettext_lazy("Task done")
    TASK_FAILED = "task_failed", gettext_lazy("Task cannot be done")
    STOP = "stop", gettext_lazy("Stop")
    CONFIRM_CAUSE = "confirm_cause", gettext_lazy("Confirm the cause")
    REJECT_CAUSE = "reject_cause", gettext_lazy("Reject the cause")
    CORRECT_CAUSE = "correct_cause", gettext_lazy("Correct the cause")


# The label of the field, for buttons that take typed text. A card has at most one of them.
PROMPTS = {
    Verb.DENY: gettext_lazy("Reason, if you deny it"),
    Verb.CORRECT_CAUSE: gettext_lazy("The real cause, as in “payments: its ledger was slow”"),
}


class Button(BaseModel):
    verb: Verb
    # What the button was drawn for, such as an approval request, so that an old card is known.
    subject: int


class Card(BaseModel):
    """Every string is plain text, and may have come from an alert or a model.

    The names of facts and sections are English, because code and webhooks read them. They are
    translated as they are shown.
    """

    title: str
    url: str
    severity: str
    status: str
    phase: Phase = Phase.OPEN
    # Short statements, by name. Changing one that was shown is a correction.
    facts: dict[str, str] = {}
    # (heading, text), in the order shown.
    sections: list[tuple[str, str]] = []
    # The addresses that the alerts point to, by name. They are http or https.
    links: dict[str, str] = {}
    buttons: list[Button] = []

    @property
    def cause(self) -> str:
        return dict(self.sections).get(CAUSE, "")

    def shown_fact(self, name: str) -> str:
        value = self.facts.get(name, "")
        if name == "Failure mode":
            return failure_mode_name(value)
        return _(value) if name == "Severity" and value in _SEVERITIES else value

    def shown_facts(self) -> dict[str, str]:
        # A JSON column does not keep the order of keys.
        return {_(name): self.shown_fact(name) for name in sorted(self.facts) if self.facts[name]}

    def opening(self) -> list[tuple[str, str]]:
        return [(_(name), text) for name, text in self.sections if name in (CAUSE, ADVICE)]

    def details(self) -> list[tuple[str, str]]:
        return [(_(name), text) for name, text in self.sections if name not in (CAUSE, ADVICE)]

    def shown_links(self) -> list[tuple[str, str]]:
        return [(link_label(name, url), url) for name, url in sorted(self.links.items())[::-1]]

    def summary(self) -> str:
        facts = {_("Status"): self.status} | self.shown_facts()
        return "\n".join(captioned(name, value) for name, value in facts.items())

    def as_text(self, news: str = "") -> str:
        opening, details = (
            [f"{heading}:\n{text}" for heading, text in sections]
            for sections in (self.opening(), self.details())
        )
        links = "\n".join(captioned(label, url) for label, url in self.shown_links())
        return "\n\n".join(filter(None, [*opening, news, links, self.summary(), *details]))


@dataclass(frozen=True)
class Tap:
    """A press of a button. `person` and `reference` are the chat's ids of user and message."""

    person: str
    reference: str
    button: Button
    reason: str = ""


@dataclass(frozen=True)
class Mention:
    """A message to the bot. Each id is the chat's own."""

    person: str
    reference: str
    # The message that it replies to, or its own if it begins a thread.
    thread: str
    # Without the bot's name.
    text: str
    # Nobody else is in that chat.
    private: bool


@dataclass(frozen=True)
class Reply:
    """The answer to a mention. Only `url` is ours: the rest may come from a model or a log."""

    text: str
    evidence: Sequence[str] = ()
    url: str = ""

    def shown_text(self) -> str:
        return _unlinked(self.text)

    def sections(self) -> list[tuple[str, str]]:
        room = SECTION_ROOM // max(len(self.evidence), 1) - 10
        lines = "\n".join(f"• {clip(_unlinked(it), room)}" for it in self.evidence)
        return [(_("Evidence"), lines)] if lines else []


def _unlinked(text: str) -> str:
    """A chat's client may make a link of an address even in plain text."""
    return _ADDRESS.sub(lambda it: it[0].replace("://", "[:]//").replace(".", "[.]"), text)


def link_label(name: str, url: str) -> str:
    """Anyone who can send an alert can choose the address, so its host is always shown."""
    host = urlsplit(url).hostname or ""
    return f"{_(name)} ({host if len(host) <= 50 else '…' + host[-49:]})"


def clip(text: str, room: int = SECTION_ROOM) -> str:
    """Cut text so that it takes at most `room` bytes, however a chat needs it escaped."""
    if len(text) * _escaped_size("\0") <= room:
        return text
    sizes = list(accumulate(map(_escaped_size, text[: room + 1]), initial=0))
    if sizes[-1] <= room:
        return text
    return text[: bisect_right(sizes, room - _escaped_size("…")) - 1] + "…"


def _escaped_size(character: str) -> int:
    # Feishu takes a card as JSON inside JSON; Slack wants &, < and > as entities.
    if character in '"\\&<>\n':
        return 5
    return 7 if character < " " else len(character.encode())
