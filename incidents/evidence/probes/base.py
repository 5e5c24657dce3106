from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Annotated, ClassVar

from django.db.models import TextChoices
from django.utils.translation import gettext_lazy as _
from pydantic import Field

from aiops.core.types import JsonObject, Schema
from incidents.catalog.environments import environment_label, environment_of, is_usual, spellings
from incidents.catalog.models import Target
from incidents.catalog.resource import Resource
from incidents.evidence.models import Evidence

Value = bool | int | float | str | None
TargetName = Annotated[
    str, Field(description="A registered target. By default, the one that fits the incident.")
]


class Signal(TextChoices):
    """Kinds of evidence that are independent of each other."""

    METRIC = "metric", _("Metric")
    LOG = "log", _("Log")
    TRACE = "trace", _("Trace")
    # What a host, a cluster or a database says of itself.
    STATE = "state", _("State")
    NETWORK = "network", _("Network")
    CHANGE = "change", _("Change")
    TOOL = "tool", _("Tool")


@dataclass(frozen=True)
class Scope:
    """Where and when a probe looks."""

    resource: Resource
    now: datetime
    # When the trouble began.
    since: datetime
    # The leading alert's, for placeholders such as ${labels.mountpoint}.
    labels: dict[str, str] = field(default_factory=dict)
    # A sample from before this time counts as no data. Gates set it to the end of the fix.
    not_before: datetime | None = None
    # The name of the Prometheus connection behind the alert's source, if it has one.
    prometheus: str = ""
    # The labels of further alerts of the same rule, which `alert_rule` judges along with it.
    siblings: Sequence[dict[str, str]] = ()
    # By default, the resource's. It stays when the resource is replaced, so nothing can cross it.
    environment: str = ""

    def __post_init__(self) -> None:
        environment = self.environment or self.resource.environment
        object.__setattr__(self, "environment", environment)
        object.__setattr__(self, "resource", replace(self.resource, environment=environment))

    def environment_labels(self) -> dict[str, list[str]]:
        """The label by which the alert names its environment, with each way to spell that."""
        if not (self.environment and (label := environment_label(self.labels))):
            return {}
        return {label: sorted({self.labels[label], *spellings(self.environment)})}

    def admits(self, series: Mapping[str, str]) -> bool:
        """Whether a series or a stream with these labels is of this environment, or of none."""
        theirs, labelled = environment_of(series), environment_of(self.labels)
        if not (theirs and self.environment) or theirs in (self.environment, labelled):
            return True
        # An alert that names no environment leaves open what a site's own word stands for.
        return not labelled and not is_usual(theirs)


@dataclass(frozen=True)
class Reading:
    summary: str
    # None stands for no data, which no check can pass on.
    values: dict[str, Value]
    query: str = ""
    component: str = ""
    target: str = ""
    shape: Evidence.Shape = Evidence.Shape.TABLE
    # Under "at_fault" it may list the parts that the system itself singled out, each with the
    # arguments by which an action names it, as {"session": 42}. The planner is shown those.
    data: JsonObject = field(default_factory=dict)


class Probe(Schema):
    """Reads the world and changes nothing. Its fields are its arguments.

    The docstring and the fields' descriptions are shown to responders and to models.
    """

    name: ClassVar[str]
    signal: ClassVar[Signal]
    # The keys of `Reading.values`, each with its meaning. A check compares the first by default.
    gives: ClassVar[dict[str, str]]
    # By key, what a component in good health gives. A model's check must fail on each of these.
    healthy: ClassVar[dict[str, tuple[Value, ...]]] = {}
    # The keys that say how a component is set up, and so are no sign of a fault.
    descriptive: ClassVar[tuple[str, ...]] = ()
    # It reads through a connection of one of these kinds. With none named, it needs none.
    connection_kinds: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def can_work(cls, targets: Sequence[Target], connected: Collection[str]) -> bool:
        """With these targets and kinds of read connection. A model is offered no other probe."""
        return not cls.connection_kinds or any(kind in connected for kind in cls.connection_kinds)

    def run(self, scope: Scope) -> Reading:
        """Raise ConnectorError or RefusedError if there is nothing to read from."""
        raise NotImplementedError

    def subjects(self, scope: Scope) -> list[Mapping[str, str]]:
        """For each thing that it would read, the labels that all of that data is sure to have.

        A person confined to teams may run it only if each names something that they may read.
        """
        return [{}]

    @classmethod
    def quote(cls, argument: str, text: str, before: str) -> str:
        """`text` as it may stand in `argument`, after `before`. Query languages escape it."""
        return text


def table(columns: Sequence[str], rows: Iterable[Sequence[Value]]) -> JsonObject:
    """The `data` of a reading that is shown as a table."""
    return {"columns": list(columns), "rows": [list(row) for row in rows]}


def reading_of(summary: str, values: dict[str, Value], query: str) -> Reading:
    """A reading that has nothing to show but its values."""
    return Reading(summary, values, query, data=table(list(values), [list(values.values())]))
