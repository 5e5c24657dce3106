"""Finds the registered target that a resource speaks of."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _

from aiops.core.compiled import compiled_first
from aiops.core.configuration import configuration_read
from aiops.core.errors import RefusedError
from incidents.catalog.environments import PRODUCTION, canonical, crosses, sounds_like_no_production
from incidents.catalog.models import Target
from incidents.catalog.resource import Resource
from incidents.catalog.target_kinds import kind_titles
from incidents.catalog.topology import load_host_aliases


class NoTargetError(RefusedError):
    pass


def serves(target: Resource, resource: Resource) -> bool:
    """They share a service or a machine, and differ in no part that both of them name."""
    if _other_environment(target, resource):
        return False
    theirs, ours = target.named_parts(), resource.named_parts()
    shared = theirs.keys() & ours.keys()
    return bool(shared - {"cluster", "namespace"}) and all(theirs[p] == ours[p] for p in shared)


def _other_environment(target: Resource, resource: Resource) -> str:
    """What sets the resource apart, if anything does.

    Many alerts name their environment only in a cluster or a namespace. Production's targets serve
    such a one only if they name it too.
    """
    if crosses(target.environment, resource.environment):
        return resource.environment
    places = (resource.cluster, target.cluster), (resource.namespace, target.namespace)
    apart = (ours for ours, theirs in places if ours != theirs and sounds_like_no_production(ours))
    return next(apart, "") if canonical(target.environment) == PRODUCTION else ""


def is_reached(target: Target, through: Collection[str]) -> bool:
    """Whether its connection is of one of these kinds. With none named, any will do."""
    return not through or target.connection.kind in through


def targets_for(
    resource: Resource, kinds: Iterable[str] | None = None, through: Collection[str] = ()
) -> list[Target]:
    kinds = set(kind_titles() if kinds is None else kinds)
    aliases = _aliases_around(resource.host) if resource.host else {}
    resource = _unaliased(resource, aliases)
    return [
        target
        for target in _sharing_a_part(resource, tuple(aliases))
        if target.kind in kinds
        and serves(_unaliased(target.resource, aliases), resource)
        and is_reached(target, through)
    ]


@configuration_read
def _sharing_a_part(resource: Resource, aliases: tuple[str, ...]) -> list[Target]:
    named = resource.named_parts()
    shared = Q(pk__in=[])
    for part in named.keys() & {"service", "node", "instance"}:
        shared |= Q(**{part: named[part]})
    if resource.host:
        shared |= Q(host__in=[resource.host, *aliases])
    return list(Target.objects.filter(shared).select_related("connection"))


def _aliases_around(name: str) -> dict[str, str]:
    """Of all aliases, those that decide which names mean the same host as `name`."""

    def of_hosts_called(names: list[str]) -> dict[str, str]:
        called = Q(name__in=names) | Q(aliases__has_any_keys=names)
        return load_host_aliases(called | Q(addresses__has_any_keys=names))

    near = of_hosts_called([name])
    # Another host may claim one of the same names.
    return of_hosts_called([name, *near, *near.values()]) if near else {}


def _unaliased(resource: Resource, aliases: dict[str, str]) -> Resource:
    return replace(resource, host=aliases[resource.host]) if resource.host in aliases else resource


def closest_targets(fitting: list[Target], resource: Resource) -> list[Target]:
    """Those that share the most parts with `resource`. A declared one outranks a discovered one."""
    fitting = [target for target in fitting if not target.discovered] or fitting
    named = resource.named_parts().keys()
    shared = {target: len(target.resource.named_parts().keys() & named) for target in fitting}
    most = max(shared.values(), default=0)
    return [target for target in fitting if shared[target] == most]


@compiled_first
def _with_connections(name: str, kinds: list[str]) -> QuerySet[Target]:
    named = Target.objects.filter(name=name, kind__in=kinds)
    return named.select_related("connection", "write_connection")


@configuration_read
def _named(name: str, *kinds: str) -> Target | None:
    return _with_connections(name, [*map(str, kinds)])


def find_target(
    name: str, resource: Resource, kinds: Iterable[str], through: Collection[str] = ()
) -> Target:
    """The target called `name` or, without a name, the one that fits `resource` most closely."""
    kinds = list(kinds)
    wanted = " or ".join(through or kinds)
    if name:
        if (target := _named(name, *kinds)) and is_reached(target, through):
            if _other_environment(target.resource, resource):
                raise _elsewhere(target, resource)
            return target
        raise NoTargetError(
            _("No %(wanted)s target is registered as %(name)r.") % {"wanted": wanted, "name": name}
        )

    found = targets_for(resource, kinds, through)
    if not found:
        anywhere = replace(resource, environment="", cluster="", namespace="")
        for target in targets_for(anywhere, kinds, through):
            if _other_environment(target.resource, resource):
                raise _elsewhere(target, resource)
        raise NoTargetError(
            _("No %(wanted)s target is registered for %(resource)s.")
            % {"wanted": wanted, "resource": str(resource) or "this"}
        )
    closest = closest_targets(found, resource)
    if len(closest) > 1:
        names = ", ".join(target.name for target in closest)
        raise NoTargetError(
            _("Several %(wanted)s targets fit %(resource)s: %(names)s. Name one.")
            % {"wanted": wanted, "resource": resource, "names": names}
        )
    return closest[0]


def _elsewhere(target: Target, resource: Resource) -> NoTargetError:
    ours = _other_environment(target.resource, resource)
    return NoTargetError(
        _("The target %(target)s is in %(theirs)s, and this is about %(ours)s.")
        % {"target": target, "theirs": target.environment, "ours": ours}
    )
