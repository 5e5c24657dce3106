import inspect
import pkgutil
from importlib import import_module
from typing import Any


def named_subclasses(package: str, base: type) -> dict[str, Any]:
    """The subclasses of `base` in a package's modules that set a `name`, by that name."""
    found = {}
    for module in pkgutil.iter_modules(import_module(package).__path__, f"{package}."):
        for _, member in inspect.getmembers(import_module(module.name), inspect.isclass):
            if issubclass(member, base) and "name" in vars(member):
                found[vars(member)["name"]] = member
    return dict(sorted(found.items()))
