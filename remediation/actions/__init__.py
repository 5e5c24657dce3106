"""The catalogue of actions."""

from functools import cache
from importlib.metadata import entry_points

from aiops.core.discovery import named_subclasses
from remediation.actions.base import Action


@cache
def catalogue() -> dict[str, type[Action]]:
    """The actions of this package, and those that other packages offer under `aiops.actions`."""
    plugins = [entry.load() for entry in entry_points(group="aiops.actions")]
    return {action.name: action for action in plugins} | named_subclasses(__name__, Action)
