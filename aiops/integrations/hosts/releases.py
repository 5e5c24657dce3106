"""Which release of a service on a host runs, by its registered symlink."""

from datetime import UTC, datetime, timedelta

from aiops.core.language import recorded
from aiops.core.types import JsonObject
from aiops.integrations.hosts.calls import on_host
from aiops.integrations.hosts.onhost.releases import releases
from aiops.integrations.hosts.targets import ProcessConfig
from incidents.catalog.models import Target
from incidents.evidence.probes.base import Reading, Scope, Signal, table
from incidents.evidence.probes.targets import TargetProbe, lacking

_SHOWN = 20


def link_and_folder(target: Target) -> tuple[str, str]:
    config = ProcessConfig.model_validate(target.config)
    if not (config.release_link and config.releases_folder):
        raise lacking(target, "release_link")
    return config.release_link, config.releases_folder


def releases_of(target: Target) -> JsonObject:
    return on_host(target.connection, releases, *link_and_folder(target))


def changed_at(found: JsonObject) -> datetime:
    return datetime.fromtimestamp(found["changed_at"], UTC)


class Release(TargetProbe):
    """The release that a service's symlink leads to, the one before, and when the link changed."""

    name = "release"
    signal = Signal.CHANGE
    target_kinds = (Target.Kind.PROCESS,)
    needs_key = "release_link"
    gives = {
        "minutes_before": "How long before the incident the link changed; no data if after it.",
        "current": "The release that the link leads to.",
        "previous": "The one before it; no data if there is none.",
        "newest": "Whether no later release exists, as one would after a rollback.",
        "changed_at": "When the link changed.",
    }
    descriptive = ("current", "previous", "newest", "changed_at")

    def read(self, target: Target, scope: Scope) -> Reading:
        found = releases_of(target)
        lead = (scope.since - changed_at(found)) / timedelta(minutes=1)
        time = changed_at(found).isoformat(" ", "seconds")
        return Reading(
            recorded(
                "%(target)s has been at release %(current)s since %(time)s.",
                target=target,
                current=found["current"],
                time=time,
            ),
            {"minutes_before": lead if lead >= 0 else None, "changed_at": time}
            | {key: found[key] for key in ("current", "previous", "newest")},
            f"readlink {link_and_folder(target)[0]}",
            data=table(["name"], ([name] for name in found["releases"][::-1][:_SHOWN])),
        )
