"""memcached."""

from django.utils.translation import gettext_lazy

from aiops.core.registry import Integration
from aiops.core.types import Schema
from aiops.integrations.memcached import client, state
from incidents.catalog.target_identity import whole_server
from incidents.catalog.target_kinds import TargetKind
from incidents.coverage.declarations import Account, Grant

integration = Integration(
    name="memcached",
    title="memcached",
    connections=[client.KIND],
    target_kinds=[
        TargetKind(
            "database", gettext_lazy("Database"), Schema, ("memcached",), identity=whole_server
        )
    ],
    readers=[state.READER],
    account=Account("memcached", Grant(gettext_lazy("see its connections and evictions"))),
)
