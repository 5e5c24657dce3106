from dataclasses import dataclass, field
from typing import Self

from aiops.core.types import JsonObject
from aiops.integrations.kubernetes.diagnosis.snapshot import Ref
from incidents.investigation.look.question import Logged
from incidents.investigation.look.signs import Sign, reported_sign

TECHNOLOGY = "kubernetes"


@dataclass(eq=False)
class Fault:
    sign: Sign
    subject: Ref
    # For the sign's sentence. They are shown as its evidence too.
    words: dict[str, str]
    since: float | None = None
    # The objects prove it. Otherwise it is a likely cause, which acts on nothing.
    sure: bool = True
    # Whose sign it is, if a log line of another technology gave it.
    technology: str = TECHNOLOGY
    # If one of these has a fault, this is only an effect of that.
    suspects: list[Ref] = field(default_factory=list)
    victims: list[Ref] = field(default_factory=list)
    logged: list[Logged] = field(default_factory=list)
    # Only log lines show it.
    hearsay: bool = False
    # The pod in which it was seen.
    pod: JsonObject | None = None

    def likely(self, *, unless: object = False) -> Self:
        self.sure = bool(unless)
        return self

    def because_of(self, *suspects: Ref) -> Self:
        self.suspects += suspects
        return self

    def breaking(self, *victims: Ref) -> Self:
        self.victims += victims
        return self

    def quoting(self, *logged: Logged | None) -> Self:
        self.logged += filter(None, logged)
        return self


def fault(sign: str, subject: Ref, since: float | None = None, /, **words: object) -> Fault:
    """`sign` is a `reported_as` of signs.yaml."""
    given = {name: str(value) for name, value in words.items() if value not in (None, "")}
    return Fault(reported_sign(TECHNOLOGY, sign), subject, given, since)
