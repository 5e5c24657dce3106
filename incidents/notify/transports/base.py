from dataclasses import dataclass
from datetime import timedelta

from aiops.connectors.cards import Card
from incidents.notify.models import Page


@dataclass(frozen=True)
class Update:
    """What brings one message up to date."""

    card: Card
    # The same for every try of this update.
    key: str
    # What the channel shows now, and its id for that.
    shown: Card | None = None
    reference: str = ""
    # The pages, as sentences.
    news: str = ""
    # Of the pages that are not quiet.
    reasons: frozenset[str] = frozenset()
    # How long ago the channel last rang for this incident.
    quiet_for: timedelta = timedelta(0)

    @property
    def rings(self) -> bool:
        return bool(self.reasons & Page.RINGING)
