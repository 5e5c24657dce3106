"""memcached."""

from django.utils.translation import gettext_lazy

from aiops.core.registry import Integration
from aiops.core.types import Schema
from aiops.integrations.memcached import client, state
from incidents.catalog.target_identity import database_kind
from incidents.coverage.declarations import Account, Grant

integration = Integration(
    name="memcached",
    title="memcached",
    connections=[client.KIND],
    target_kinds=[database_kind(Schema, ("memcached",))],
    readers=[state.READER],
    account=Account("memcached", Grant(gettext_lazy("see its connections and evictions"))),
)
