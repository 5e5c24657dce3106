"""Gives AIOps an account on a server of the catalogue."""

from django.db import transaction
from django.utils.translation import gettext as _

from aiops.connectors.errors import ConnectorError
from aiops.connectors.guard import guarded
from aiops.connectors.health import try_connection
from aiops.connectors.models import Connection
from aiops.core.errors import RefusedError
from aiops.core.locks import lock_name
from aiops.core.redaction import redact
from aiops.core.registry import integrations
from aiops.core.roles import Actor, Role
from aiops.core.types import JsonObject
from incidents.catalog.environments import PRODUCTION
from incidents.catalog.models import Host, Service, Target
from incidents.coverage.declarations import Account
from incidents.coverage.registering import free_name, new_connection, store


def account_for(technology: str) -> Account | None:
    return integration.account if (integration := integrations().get(technology)) else None


def try_account(account: Account, config: JsonObject, secrets: JsonObject) -> str:
    """Says what answered, and stores nothing. Raises RefusedError."""
    trial = new_connection(free_name(Connection, "trial"), account.connection, config, secrets)
    trial.name = f"{config.get('host')}"
    if not (health := try_connection(trial)).ok:
        raise RefusedError(health.message)
    with guarded(read_only=True) as guard:
        try:
            if account.test:
                account.test(trial)
        except ConnectorError as error:
            raise RefusedError(redact(guard.scrub(str(error)))) from None
    return health.message


@transaction.atomic
def add_account(
    service: Service,
    host: str,
    account: Account,
    config: JsonObject,
    secrets: JsonObject,
    *,
    write: bool,
    actor: Actor,
) -> Target:
    """A read account makes the target, and a write account is added to it."""
    actor.require(Role.ADMIN)
    lock_name("configuration")
    machine = Host.known_as(host) if host else None
    target = service.targets.filter(kind=account.target_kind, catalog_host=machine).first()
    here = {"service": service, "host": host or service.name}
    if target and (target.write_connection or not write):
        raise RefusedError(_("%(service)s has such an account on %(host)s already.") % here)
    if write and not target:
        raise RefusedError(_("Give %(service)s a read account on %(host)s first.") % here)
    words = service.name, host
    connection = Connection(
        name=free_name(Connection, *words, "write" if write else ""),
        kind=account.connection,
        access=Connection.Access.WRITE if write else Connection.Access.READ,
        config=config,
    )
    connection.set_secrets(secrets)
    store(connection, actor)
    if target:
        target.write_connection = connection
    else:
        target = Target(
            name=free_name(Target, *words),
            kind=account.target_kind,
            connection=connection,
            service=service.name,
            host=host,
            **service.place._asdict() | {"environment": service.environment or PRODUCTION},
        )
    store(target, actor)
    return target
