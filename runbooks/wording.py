"""The starter library is written in English, and the catalogue has its prose in other languages."""

from collections.abc import Callable
from typing import Any

from aiops.core.language import recorded
from runbooks.schema import Definition

_PROSE = {"title", "cause", "escalate", "human"}


def reworded(item: Any, reword: Callable[[str], object]) -> Any:
    """A runbook's body with its prose replaced, and nothing that it matches or acts by."""
    if isinstance(item, list):
        return [reworded(each, reword) for each in item]
    if not isinstance(item, dict):
        return item
    prose = _PROSE | {"name"} if "probe" in item else _PROSE
    nested = {key: reworded(item[key], reword) for key in item.keys() - {"args", "parameters"}}
    return item | nested | {key: reword(item[key]) for key in item.keys() & prose}


def in_site_language(definition: Definition) -> Definition:
    """What the catalogue does not have, such as a site's own words, stays as it is."""
    body = definition.compact()
    translated = reworded(body, recorded)
    return definition if translated == body else Definition.model_validate(translated)
