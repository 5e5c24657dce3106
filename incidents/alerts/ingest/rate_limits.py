"""How many more alerts a source may send to this process.

A limiter library wants the cost first; a body's alerts are counted only once it has been let in.
"""

from dataclasses import dataclass


@dataclass(slots=True)
class Allowance:
    """A whole minute's worth can come at once, and what is spent comes back evenly."""

    spent: float = 0
    at: float = 0

    def is_used_up(self, per_minute: int, now: float) -> bool:
        self.spent = max(0, self.spent - (now - self.at) * per_minute / 60)
        self.at = now
        return self.spent >= per_minute

    def spend(self, alerts: int) -> None:
        self.spent += alerts
