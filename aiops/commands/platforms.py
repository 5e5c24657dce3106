"""Connecting a platform, such as a cluster, with the login that its own client uses."""

from collections.abc import Callable
from dataclasses import dataclass

from django.utils.translation import gettext as _

from aiops.connectors.errors import ConnectorError
from aiops.connectors.guard import guarded
from aiops.connectors.health import try_connection
from aiops.connectors.kinds import connection_kind
from aiops.connectors.logins import Login
from aiops.core.errors import RefusedError
from aiops.core.roles import Actor, Role
from aiops.core.types import JsonObject
from aiops.queries.connected import Seen, seen_through
from aiops.workflows.connecting import connect_platform, stored_like


@dataclass(frozen=True)
class PlatformReport:
    # What answered, as a sentence.
    product: str
    url: str
    connection: str
    found: Seen
    # Why the credentials that were stored had better be replaced.
    objections: list[str]
    problems: list[str]


def connect_with(
    login: Login,
    config: JsonObject,
    *,
    make_account: bool,
    agrees: Callable[[list[str]], bool],
    actor: Actor,
) -> PlatformReport:
    """`agrees` is asked, with the reasons, whether to make an account of our own after all."""
    actor.require(Role.ADMIN)
    found = login.connection
    with guarded(read_only=False) as guard:
        try:
            product = connection_kind(found.kind).test(found)
            objections = _choose_credentials(login, make_account, agrees)
        except ConnectorError as error:
            raise RefusedError(guard.scrub(str(error))) from None
    # What is not given again stays as it is stored.
    found.config = {key: it for key, it in (found.config | config).items() if it not in ("", [])}
    connection, problems = connect_platform(found, actor=actor)
    url, seen = connection.config["url"], seen_through(connection)
    return PlatformReport(product, url, connection.name, seen, objections, problems)


def _choose_credentials(
    login: Login, make_account: bool, agrees: Callable[[list[str]], bool]
) -> list[str]:
    """Leaves on the connection those that are to be stored, and says what is wrong with them."""
    found = login.connection
    if not make_account:
        fleeting = _("This login is issued afresh each time, so it cannot be stored.")
        if not (reasons := login.objections(found) if login.lasting else {"fleeting": fleeting}):
            return []
        # Those that work give way only to ones that are no worse, such as a renewed token.
        stored = stored_like(found)
        if stored and try_connection(stored).ok and reasons.keys() - login.objections(stored):
            found.set_secrets({})
            return []
        if not agrees(objections := list(reasons.values())):
            if login.lasting:
                return objections
            advice = _("Add --create-account to make a read-only account, and store its token.")
            raise RefusedError(f"{fleeting} {advice}")
    found.set_secrets(login.make_account())
    return []
