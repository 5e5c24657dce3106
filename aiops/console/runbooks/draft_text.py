"""The text in the editor: what it holds, and what is wrong with it and where."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext as _
from pydantic import ValidationError

from aiops.console.runbooks.edits import apply_edits, tidied
from aiops.console.runbooks.flow import as_mapping
from aiops.core import yamlfile
from aiops.core.errors import RefusedError
from aiops.core.types import JsonObject
from runbooks.schema import Definition

MAX_CHARACTERS = 200_000
# Checks, steps and their arguments, with aliases expanded. Each is drawn as a form.
MAX_ITEMS = 1000

_ARGUMENT = re.compile(r"args\.(\w+)\S*: (.*)", re.DOTALL)


@dataclass(frozen=True)
class Problem:
    line: int
    message: str
    path: str = ""
    # It has not been filled in yet, which is no mistake.
    missing: bool = False


class DraftText:
    def __init__(self, text: str) -> None:
        self.text = text.replace("\r\n", "\n")
        # None if the YAML cannot be read.
        self.data: JsonObject | None = None
        # None if there are problems.
        self.definition: Definition | None = None
        self.problems: list[Problem] = []
        try:
            self._read()
        except yamlfile.FileError as error:
            self.problems = [Problem(*problem) for problem in error.problems]

    def edited(self, edits_as_json: str) -> tuple["DraftText", str]:
        """With the forms' edits, and the path of the last. With none, the text stays as typed."""
        if edits_as_json == "[]":
            return self, ""
        if self.data is None:
            raise RefusedError(_("Mend the YAML first: the forms cannot change it as it is."))
        last = apply_edits(self.data, edits_as_json)
        return DraftText(yamlfile.dump(tidied(self.data))), last

    def require_valid(self) -> Definition:
        if self.definition is None:
            raise RefusedError(_("The runbook is not complete yet. See the list of problems."))
        return self.definition

    def _read(self) -> None:
        if len(self.text) > MAX_CHARACTERS:
            problem = _("The editor takes at most %d characters.") % MAX_CHARACTERS
            raise yamlfile.FileError("", (1, problem))
        document = yamlfile.load(((self.text.strip() and self.text) or "{}").encode(), "")
        if not isinstance(document.data, dict):
            raise document.error([], _("expected keys and values here"))
        if _items_in(document.data) > MAX_ITEMS:
            raise document.error([], _("This is far more than a runbook can hold."))
        # A copy in which nothing is shared: an edit must not reach an alias's other uses.
        self.data = json.loads(json.dumps(document.data, default=str, skipkeys=True))
        try:
            self.definition = Definition.model_validate(document.data)
        except ValidationError as error:
            self.problems = list(dict.fromkeys(_problems(error, document)))


def _items_in(node: Any) -> int:
    if isinstance(node, dict):
        return 1 + sum(map(_items_in, node.values()))
    return len(node) + sum(map(_items_in, node)) if isinstance(node, list) else 0


def _names_nothing(detect: Any) -> bool:
    return isinstance(detect, dict) and not any(detect.values())


def _problems(error: ValidationError, document: yamlfile.Document) -> Iterator[Problem]:
    for found in error.errors():
        steps, message = list(found["loc"]), yamlfile.reworded(found)
        missing = found["type"] in ("missing", "too_short")
        if argument := _ARGUMENT.fullmatch(message):
            steps, message = [*steps, "args", argument[1]], argument[2]
            missing = argument[1] not in as_mapping(as_mapping(found["input"]).get("args"))
        elif key := _left_blank(found["input"]) if found["type"] == "value_error" else "":
            steps, missing = [*steps, key], True
        elif steps == ["detect"] and _names_nothing(found["input"]):
            steps, missing = ["detect", "alerts"], True
        line = document.line(steps)
        names = list(as_mapping(document.data.get("parameters")))
        if steps[:1] == ["parameters"] and steps[1:] and steps[1] in names:
            steps[1] = names.index(steps[1])
        if steps[-1:] == ["value"] and as_mapping(found["input"]).get("probe") == "":
            # Until there is a probe, there is no field for the value.
            steps[-1] = "probe"
        message = _("This is still needed.") if missing else message
        yield Problem(line, message, ".".join(map(str, steps)), missing)


def _left_blank(item: Any) -> str:
    """The key of a step or a check that was added, and not filled in."""
    item = as_mapping(item)
    if "condition" in item:
        return "" if item.get("then") or item.get("otherwise") else "then"
    keys = ("probe", "action", "human", "sequence", "parallel")
    given = [key for key in keys if key in item]
    return given[0] if len(given) == 1 and not item[given[0]] else ""
