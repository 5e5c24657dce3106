from collections.abc import Iterator

from aiops.connectors.kinds import connection_kind, kind_names
from aiops.core.registry import GROUP, Integration, integrations
from incidents.catalog.target_kinds import target_kinds
from tools.reference.markdown import keys, names, table


def page() -> Iterator[str]:
    yield "# Integrations"
    yield (
        "An integration is all that AIOps knows of one technology. Its [signs](signs.md) work on "
        "your Prometheus's metrics with no further setup. Where there is more to set up, its name "
        "leads to a page that shows how; that of SQL covers PostgreSQL and MySQL. You can also "
        "[write your own](../integrations.md)."
    )
    rows = (
        (
            _title(it),
            *(names(x.name for x in part) for part in (it.connections, it.probes, it.actions)),
        )
        for it in integrations().values()
    )
    yield table(["Integration", "Connections", "Probes", "Actions"], rows)
    yield "## Kinds of connection"
    yield "Defaults are in brackets. [Connect your monitoring](../connect.md) has examples."
    kinds = map(connection_kind, kind_names())
    yield table(
        ["`kind`", "`config`", "`secrets`"],
        ((f"`{it.name}`", keys(it.config), keys(it.secrets)) for it in kinds),
    )
    yield "## Kinds of target"
    yield table(
        ["`kind`", "Through", "`config`"],
        sorted((f"`{it.name}`", names(it.connections), keys(it.config)) for it in target_kinds()),
    )


def _title(integration: Integration) -> str:
    if not (integration.folder / "README.md").exists():
        return str(integration.title)
    folder = f"{GROUP.replace('.', '/')}/{integration.folder.name}"
    return f"[{integration.title}](../../{folder}/README.md)"
