"""A runbook as a tree to draw. It is read leniently, so that a half-written one has a picture."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from aiops.core.types import JsonObject
from incidents.evidence.probes import PROBES
from remediation.planning.proposals import StepKind

# What each kind of item is called, and its Lucide icon.
KINDS = {
    "check": (gettext_lazy("Check"), "scan-search"),
    "parameter": (gettext_lazy("Parameter"), "variable"),
    "action": (gettext_lazy("Action"), "zap"),
    "condition": (gettext_lazy("Condition"), "split"),
    "parallel": (gettext_lazy("In parallel"), "columns-2"),
    "sequence": (gettext_lazy("In sequence"), "list-ordered"),
    "human": (gettext_lazy("Task for a person"), "hand"),
}
_BRANCHES = {
    "condition": {"then": gettext_lazy("If it holds"), "otherwise": gettext_lazy("If it fails")},
    "parallel": {"parallel": gettext_lazy("At the same time")},
    "sequence": {"sequence": gettext_lazy("One after another")},
}


@dataclass
class Node:
    kind: str
    path: str
    data: JsonObject
    title: str
    detail: str = ""
    # Of a step, as 2.1.
    number: str = ""
    branches: list["Branch"] = field(default_factory=list)

    @property
    def label(self) -> str:
        return str(KINDS[self.kind][0])

    @property
    def icon(self) -> str:
        return KINDS[self.kind][1]


@dataclass
class Branch:
    label: str
    path: str
    nodes: list[Node]

    @property
    def lanes(self) -> list[list[Node]]:
        """Of a parallel group, in which each step has a lane of its own."""
        return [[node] for node in self.nodes]


class Flow:
    def __init__(self, data: JsonObject) -> None:
        self.data = data
        self.detect, self.diagnose = (
            as_mapping(data.get("detect")),
            as_mapping(data.get("diagnose")),
        )
        self.findings, self.alerts = (
            [named] if named and isinstance(named, str) else as_list(named)
            for named in map(self.detect.get, ("findings", "alerts"))
        )
        self.matchers, self.cause = as_text(self.detect.get("matchers")), self.diagnose.get("cause")
        self.soak, self.cooldown, self.escalate = map(data.get, ("soak", "cooldown", "escalate"))
        self.parameters = Branch(
            _("Parameters"), "parameters", list(_parameters(as_mapping(data.get("parameters"))))
        )
        self.checks = _checks(_("Diagnose"), "diagnose.checks", self.diagnose.get("checks"))
        self.verify = _checks(_("Verify"), "verify", data.get("verify"))
        self.action = _steps(_("Fix"), "action", data.get("action"), "", count(1))
        self.rollback = _steps(_("Rollback"), "rollback", data.get("rollback"), "R", count(1))


def as_mapping(value: Any) -> JsonObject:
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def as_text(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)


def _parameters(parameters: JsonObject) -> Iterator[Node]:
    for position, (name, given) in enumerate(parameters.items()):
        data = as_mapping(given)
        origin = as_text(data.get("source") or data.get("default"))
        yield Node("parameter", f"parameters.{position}", data, name, origin)


def _checks(label: str, path: str, checks: Any) -> Branch:
    nodes = [
        Node("check", f"{path}.{position}", check, *_check_words(check))
        for position, check in enumerate(map(as_mapping, as_list(checks)))
    ]
    return Branch(label, path, nodes)


def _check_words(check: JsonObject) -> tuple[str, str]:
    """A title, and the comparison."""
    name, probe = as_text(check.get("name")), as_text(check.get("probe")).lower()
    if not probe:
        return name or _("Choose a probe"), ""
    first = next(iter(PROBES[probe].gives)) if probe in PROBES else ""
    args = _arguments(check)
    reading = f"{probe}{f'({args})' if args else ''}.{check.get('field') or first}"
    return name or probe, f"{reading} {check.get('op', '==')} {as_text(check.get('value'))}"


def _arguments(item: JsonObject) -> str:
    given = as_mapping(item.get("args")).items()
    return ", ".join(f"{name}={as_text(value)}" for name, value in given)


def _steps(label: str, path: str, steps: Any, prefix: str, numbers: Iterator[int]) -> Branch:
    nodes = [
        _step(as_mapping(step), f"{path}.{position}", f"{prefix}{next(numbers)}")
        for position, step in enumerate(as_list(steps))
    ]
    return Branch(label, path, nodes)


def _step(step: JsonObject, path: str, number: str) -> Node:
    kind = next((kind.value for kind in StepKind if kind in step), "action")
    title, detail = str(KINDS[kind][0]), ""
    if kind == "action":
        title = as_text(step.get("action")) or _("Choose an action")
        target = f"→ {step['target']}" if step.get("target") else ""
        detail = f"{_arguments(step)} {target}".strip()
    elif kind == "human":
        title = as_text(step["human"]) or title
    elif kind == "condition":
        title, detail = _check_words(as_mapping(step["condition"]))
    inner = count(1)
    branches = [
        _steps(str(label), f"{path}.{key}", step.get(key), f"{number}.", inner)
        for key, label in _BRANCHES.get(kind, {}).items()
    ]
    return Node(kind, path, step, title, detail, number, branches)
