"""The editor's forms, each problem beside the field or the step that it is about."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from django.utils.translation import gettext as _

from aiops.console.runbooks.draft_text import Problem
from aiops.console.runbooks.flow import KINDS, Branch, Flow, Node
from aiops.console.runbooks.inputs import Input, node_inputs, section_inputs
from incidents.catalog.models import Target

MOST_TARGETS = 200
MOST_DESTINATIONS = 50
# What can be added to a list of each sort.
_ADDED = {
    "step": ("action", "condition", "parallel", "sequence", "human"),
    "check": ("check",),
    "parameter": ("parameter",),
}


@dataclass
class Place:
    """Where problems are shown: a field, an item or a list."""

    path: str
    # How the list of problems calls it.
    name: str
    problems: list[Problem] = field(default_factory=list)


@dataclass
class Item:
    node: Node
    place: Place
    holder: "ItemList"
    position: int
    fields: list[tuple[Input, Place]]
    lists: list["ItemList"]
    # The other lists that it can go to, each with the edit that takes it there.
    destinations: list[tuple[str, str]] = field(default_factory=list)

    @property
    def problems(self) -> list[Problem]:
        places = [self.place, *(place for _input, place in self.fields)]
        return [problem for place in places for problem in place.problems]

    @property
    def up(self) -> str:
        return self.move(self.holder, self.position - 1) if self.position else ""

    @property
    def down(self) -> str:
        return "" if self is self.holder.items[-1] else self.move(self.holder, self.position + 2)

    @property
    def remove(self) -> str:
        return json.dumps({"op": "remove", "path": self.node.path})

    def move(self, into: "ItemList", index: int) -> str:
        edit = {"op": "move", "path": self.node.path, "into": into.place.path, "index": index}
        return json.dumps(edit)


@dataclass
class ItemList:
    label: str
    sort: str
    place: Place
    items: list[Item] = field(default_factory=list)

    @property
    def adders(self) -> list[tuple[Any, str, str]]:
        return [
            (*KINDS[kind], json.dumps({"op": "add", "path": self.place.path, "kind": kind}))
            for kind in _ADDED[self.sort]
        ]


class Outline:
    def __init__(self, flow: Flow, problems: list[Problem]) -> None:
        self._places: dict[str, Place] = {}
        self._lists: list[ItemList] = []
        self._target_kinds: set[tuple[str, ...]] = set()
        self.detect = self._place("detect", _("Detect"))
        self.diagnose = self._place("diagnose", _("Diagnose"))
        self.fields = {name: self._fields(it, "") for name, it in section_inputs(flow).items()}
        self.parameters = self._list(flow.parameters, "parameter")
        self.checks, self.verify = (
            self._list(flow.checks, "check"),
            self._list(flow.verify, "check"),
        )
        self.action, self.rollback = (
            self._list(flow.action, "step"),
            self._list(flow.rollback, "step"),
        )
        self._add_destinations()
        self.problems = [(problem, self._show(problem)) for problem in problems]

    @property
    def targets(self) -> list[tuple[tuple[str, ...], list[str]]]:
        """The names to suggest, for each set of kinds that a field takes."""
        names = defaultdict(list)
        for kind, name in Target.objects.order_by("name").values_list("kind", "name"):
            names[kind].append(name)
        return [
            (kinds, [name for kind in kinds for name in names[kind][:MOST_TARGETS]])
            for kinds in sorted(self._target_kinds)
        ]

    def _place(self, path: str, name: str) -> Place:
        return self._places.setdefault(path, Place(path, name))

    def _fields(self, inputs: list[Input], owner: str) -> list[tuple[Input, Place]]:
        self._target_kinds |= {it.target_kinds for it in inputs if it.target_kinds}
        return [(it, self._place(it.path, _within(owner, it.label))) for it in inputs]

    def _list(self, branch: Branch, sort: str, owner: str = "") -> ItemList:
        holder = ItemList(
            branch.label, sort, self._place(branch.path, _within(owner, branch.label))
        )
        self._lists.append(holder)
        for position, node in enumerate(branch.nodes):
            if node.number:
                name = _("Step %s") % node.number
            else:
                name = _within(branch.label, f"{node.label} {position + 1}")
            place, fields = self._place(node.path, name), self._fields(node_inputs(node), name)
            lists = [self._list(inner, sort, name) for inner in node.branches]
            holder.items.append(Item(node, place, holder, position, fields, lists))
        return holder

    def _add_destinations(self) -> None:
        for holder in self._lists:
            others = [it for it in self._lists if it.sort == holder.sort and it is not holder]
            for item in holder.items:
                item.destinations = [
                    (other.place.name, item.move(other, len(other.items)))
                    for other in others[:MOST_DESTINATIONS]
                    if not other.place.path.startswith(f"{item.node.path}.")
                ]

    def _show(self, problem: Problem) -> Place | None:
        """At the nearest place that has one."""
        path = problem.path
        while path and path not in self._places:
            path = path.rpartition(".")[0]
        if path:
            self._places[path].problems.append(problem)
        return self._places.get(path)


def _within(owner: str, name: str) -> str:
    return f"{owner} · {name}" if owner else name
