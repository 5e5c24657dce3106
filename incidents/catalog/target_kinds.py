"""What `Target.config` holds for each kind of target, and which connections can reach it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Annotated, Any

from django.utils.translation import gettext as _
from django_stubs_ext import StrOrPromise
from pydantic import AfterValidator

from aiops.core.registry import integrations
from aiops.core.types import Schema


def absolute_path(text: str) -> str:
    path = PurePosixPath(text)
    if not path.is_absolute() or ".." in path.parts or "\0" in text:
        raise ValueError(_("give an absolute path without '..'"))
    return str(path)


AbsolutePath = Annotated[str, AfterValidator(absolute_path)]


@dataclass(frozen=True)
class TargetKind:
    """Several integrations may declare one name, each for its own kinds of connection."""

    name: str
    title: StrOrPromise
    config: type[Schema]
    connections: tuple[str, ...]
    # The part of its resource without which the target cannot be found in its system.
    needs: str = ""
    # Both take a target; see `target_identity`. This gives its paths from its registration. By
    # default, targets are one thing if their connections have one address and their configs agree.
    identity: Callable[[Any], Iterable[Sequence[str]]] | None = None
    # Gives one more path, by asking its system through the read connection.
    recognise: Callable[[Any], Sequence[str]] | None = None


def target_kinds() -> list[TargetKind]:
    return [kind for it in integrations().values() for kind in it.target_kinds]


def kind_titles() -> dict[str, StrOrPromise]:
    return {kind.name: kind.title for kind in target_kinds()}
