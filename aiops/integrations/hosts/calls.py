"""Calls a function of `onhost` on a machine, the same way on this one and over SSH."""

import inspect
import json
import re
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any, TypeVar

from django.utils.translation import gettext as _

from aiops.connectors.errors import ConnectorError, UnreachableError
from aiops.connectors.kinds import connection_kind
from aiops.connectors.models import Connection
from aiops.connectors.web_threads import take_place
from aiops.core.errors import RefusedError
from aiops.integrations.hosts.onhost import common, system
from aiops.integrations.hosts.sessions import session_with
from incidents.catalog.models import Target
from remediation.actions.base import NotAppliedError

T = TypeVar("T")


class StartRefusedError(ConnectorError):
    """See its namesake in `onhost.common`."""


_ERRORS = {
    common.UntouchedError.__name__: UnreachableError,
    common.StartRefusedError.__name__: StartRefusedError,
}


def on_host(
    connection: Connection,
    function: Callable[..., T],
    *args: Any,
    seconds: int = 30,
    anew: bool = False,
) -> T:
    """Raises UnreachableError if the call certainly changed nothing, else ConnectorError."""
    take_place()
    kind = connection_kind(connection.kind)
    request = {
        "module": function.__module__,
        "function": function.__name__,
        "args": args,
        "seconds": seconds,
        "path": kind.config.model_validate(connection.config).model_dump()["search_path"],
    }
    with session_with(connection, anew=anew) as session:
        output = session.call(request, _sources(function.__module__)).decode(errors="replace")
    try:
        reply = json.loads(output.rstrip().rpartition("\n")[2])
        if "error" not in reply:
            return reply["result"]
    except (ValueError, TypeError, KeyError):
        # Half a result may be half a log.
        said = "" if '{"result"' in output else output[-500:].strip()
        cause = said or _("it was cut off, or took over %(seconds)s s") % {"seconds": seconds}
        raise ConnectorError(
            _("%(connection)s gave no result: %(cause)s")
            % {"connection": connection, "cause": cause}
        ) from None
    raise _ERRORS.get(reply["kind"], ConnectorError)(reply["error"])


def change_host(target: Target, function: Callable[..., T], *args: Any, seconds: int) -> T:
    """`on_host` through the target's write connection."""
    with NotAppliedError.instead_of(UnreachableError, RefusedError):
        return on_host(target.writer(), function, *args, seconds=seconds)


@cache
def _sources(name: str) -> dict[str, str]:
    """Of a module and, before it, of those of ours that it imports."""
    source = inspect.getsource(import_module(name))
    sources = {} if name == common.__name__ else dict(_sources(common.__name__))
    for needed in re.findall(r"^from (aiops\.\S+) import", source, re.MULTILINE):
        sources |= _sources(needed)
    return sources | {name: source}


def shown_path(encoded: str) -> str:
    """A file name from `onhost.files`, on one line, with its odd bytes spelt out."""
    name = bytes.fromhex(encoded).replace(b"\\", b"\\\\").decode(errors="backslashreplace")
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in name)


def try_host(connection: Connection) -> str:
    account = on_host(connection, system.identify, anew=True)
    return _("It runs as %(connection)s.") % {"connection": account}
