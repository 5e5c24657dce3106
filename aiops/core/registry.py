"""Finds the integrations. Each is one folder with all that the product knows of a technology."""

import inspect
import pkgutil
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django_stubs_ext import StrOrPromise

# The package of the built-in ones, and the entry point group of a site's own.
GROUP = "aiops.integrations"


def _declaring_folder() -> Path:
    # Between here and the declaration lies only the dataclass's __init__.
    return Path(traceback.extract_stack(limit=3)[0].filename).parent


@dataclass(frozen=True)
class Integration:
    """What a technology brings. The types of its parts belong to the layers above this one."""

    name: str
    title: StrOrPromise
    # Each a `ConnectionKind`.
    connections: Sequence[Any] = ()
    # Subclasses of `Probe`.
    probes: Sequence[Any] = ()
    # Subclasses of `Action`.
    actions: Sequence[Any] = ()
    # Each a `TargetKind`.
    target_kinds: Sequence[Any] = ()
    # Subclasses of `Action` with no name: what `restart_service` does to their kinds of target.
    restarts: Sequence[Any] = ()
    # By kind of connection: takes one, and gives the `Survey` of what it shows, or None.
    surveys: Mapping[str, Callable[..., Any]] = field(default_factory=dict)
    # Each a `StateReader`, for the look. Its signs are in `signs.yaml`.
    readers: Sequence[Any] = ()
    # By kind of connection: takes one and the look's `Question`, and gives an `Examination`.
    examiners: Mapping[str, Callable[..., Any]] = field(default_factory=dict)
    # By the name of a kind of file that its own clients read: takes its path, a context and
    # namespaces, and gives a `Login`. Only a command line calls it.
    client_files: Mapping[str, Callable[..., Any]] = field(default_factory=dict)
    # For the coverage page: its `Account`, or its `HostAccess`, and what a program of this
    # technology that is found on a host `Suggests`.
    account: Any = None
    host_access: Any = None
    suggests: Callable[..., Any] | None = None
    # How its logs write the time: a regular expression, and the format for strptime.
    log_times: Mapping[str, str] = field(default_factory=dict)
    folder: Path = field(default_factory=_declaring_folder, kw_only=True)


@cache
def integrations() -> dict[str, Integration]:
    """By name. They import the models, so no module may ask for them while it is imported."""
    found: dict[str, Integration] = {}
    for origin, loaded in _declarations():
        declared = getattr(loaded, "integration", loaded)
        if not isinstance(declared, Integration):
            raise ImproperlyConfigured(f"{origin} has no `integration = Integration(...)`.")
        if found.setdefault(declared.name, declared) is not declared:
            raise ImproperlyConfigured(
                f"{origin} is called {declared.name!r}, like the integration in "
                f"{found[declared.name].folder}."
            )
    return dict(sorted(found.items()))


def by_name(part: str, engines_own: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """The "connections", "probes" or "actions" of all integrations, with the engine's own."""
    found = dict(engines_own or {})
    for integration in integrations().values():
        for each in getattr(integration, part):
            if found.setdefault(each.name, each) is not each:
                raise ImproperlyConfigured(
                    f"The integration {integration.name} has {each.name!r} among its {part}, "
                    "and that name is taken."
                )
    return dict(sorted(found.items()))


def client_file(name: str) -> Callable[..., Any]:
    return next(it.client_files[name] for it in integrations().values() if name in it.client_files)


def runbook_files() -> list[Path]:
    """The starter library."""
    paths = (path for it in integrations().values() for path in it.folder.glob("runbooks/*.yaml"))
    return sorted(paths, key=lambda path: path.name)


def _declarations() -> Iterator[tuple[str, Any]]:
    for package in pkgutil.iter_modules(import_module(GROUP).__path__, f"{GROUP}."):
        if package.ispkg:
            yield package.name, import_module(package.name)
    for entry in entry_points(group=GROUP):
        yield entry.value, entry.load()


def named_subclasses(package: str, base: type) -> dict[str, Any]:
    """The subclasses of `base` in a package's modules that set a `name`, by that name."""
    found = {}
    for module in pkgutil.iter_modules(import_module(package).__path__, f"{package}."):
        for _, member in inspect.getmembers(import_module(module.name), inspect.isclass):
            if issubclass(member, base) and "name" in vars(member):
                found[vars(member)["name"]] = member
    return dict(sorted(found.items()))
