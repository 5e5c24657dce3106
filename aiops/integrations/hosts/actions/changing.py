from collections.abc import Callable
from typing import Any, TypeVar

from aiops.connectors.errors import UnreachableError
from aiops.core.errors import RefusedError
from aiops.integrations.hosts.calls import on_host
from incidents.catalog.models import Target
from remediation.actions.base import NotAppliedError

T = TypeVar("T")


def change_host(target: Target, function: Callable[..., T], *args: Any, seconds: int) -> T:
    """`on_host` through the target's write connection."""
    try:
        return on_host(target.writer(), function, *args, seconds=seconds)
    except (UnreachableError, RefusedError) as error:
        raise NotAppliedError(str(error)) from None
