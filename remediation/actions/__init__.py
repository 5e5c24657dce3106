"""The catalogue of actions."""

from functools import cache
from importlib.metadata import entry_points

from aiops.core import registry
from remediation.actions.base import Action


@cache
def catalogue() -> dict[str, type[Action]]:
    """Those of this package, of the integrations, and of the entry point `aiops.actions`."""
    plugins = [entry.load() for entry in entry_points(group="aiops.actions")]
    declared = registry.by_name("actions", registry.named_subclasses(__name__, Action))
    return {action.name: action for action in plugins} | declared
