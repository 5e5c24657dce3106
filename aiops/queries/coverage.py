"""For each service: what AIOps can see, what it could fix, and the step that would add most."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from django.db.models import Count, QuerySet
from django.utils.translation import gettext as _

from aiops.connectors.kinds import integrated_kinds
from aiops.connectors.models import Connection
from aiops.core.registry import integrations
from aiops.core.roles import Actor, Role
from aiops.core.types import JsonObject
from aiops.queries.services import host_names, visible_services, with_inherited
from incidents.catalog.models import Dependency, DiscoverySettings, Host, Service, Target
from incidents.catalog.target_kinds import kind_titles
from incidents.coverage.accounts import account_for
from incidents.coverage.declarations import Account
from incidents.coverage.endpoints import probed_urls
from incidents.coverage.hosts import host_access
from incidents.coverage.models import HostSearch, Suggestion
from incidents.investigation.look.signs import knowledge
from remediation.actions import catalogue


class StepKind(StrEnum):
    ACCEPT = "accept_suggestions"
    READ_ACCOUNT = "read_account"
    HOSTS = "connect_hosts"
    ENDPOINT = "add_endpoint"
    OWNER = "owner_label"
    WRITE_ACCOUNT = "write_account"
    WRITE_CONNECTION = "write_connection"
    TARGET_SETTINGS = "target_settings"


# Seeing comes before fixing, and of two ways to see, the one that needs no typing.
_WORTH = dict(zip(StepKind, (12, 10, 4, 3, 1, 0.5, 0.3, 0.2), strict=True))


@dataclass(frozen=True)
class CoverageStep:
    kind: StepKind
    text: str
    service_id: int
    host: str = ""
    target_id: int | None = None
    url: str = ""


@dataclass(frozen=True)
class ServiceCoverage:
    service: Service
    sees: list[str]
    # The names of the actions that can run now, and of those that only lack a write connection.
    fixes: list[str]
    could_fix: list[str]
    # The one that adds most comes first.
    steps: list[CoverageStep] = field(default_factory=list)
    # A fault of a service that many call reaches them all.
    callers: int = 0

    @property
    def next_step(self) -> CoverageStep | None:
        return self.steps[0] if self.steps else None

    @property
    def worth(self) -> float:
        return _WORTH[self.steps[0].kind] * (1 + self.callers / 10) if self.steps else 0


@dataclass(frozen=True)
class Coverage:
    next_step: CoverageStep | None
    # Those with most to gain first.
    services: list[ServiceCoverage]


def coverage(actor: Actor) -> Coverage:
    rows = sorted(coverage_of(visible_services(actor)), key=lambda it: -it.worth)
    return Coverage(rows[0].next_step if rows else None, rows)


def coverage_of(services: QuerySet[Service]) -> list[ServiceCoverage]:
    site = _Site()
    rows = with_inherited(
        list(services.prefetch_related("targets__connection", "targets__commands"))
    )
    return [site.coverage(service) for service in rows]


class _Site:
    def __init__(self) -> None:
        readers = Connection.objects.filter(access=Connection.Access.READ)
        self.kinds = set(readers.values_list("kind", flat=True))
        hosts = Target.objects.filter(kind=Target.Kind.HOST)
        self.connected = set(hosts.values_list("catalog_host__name", flat=True))
        waiting = Suggestion.objects.filter(target=None, recommended=True)
        self.suggested = Counter(waiting.values_list("service", flat=True))
        called = Dependency.objects.values_list("callee").annotate(Count("caller", distinct=True))
        self.callers = dict(called)
        self.has_owner_label = bool(DiscoverySettings.load().owner_label)
        self.actions = catalogue()
        self.examined = {kind for it in integrations().values() for kind in it.examiners}
        self.titles = kind_titles()
        self.probed = probed_urls()

    def coverage(self, service: Service) -> ServiceCoverage:
        targets = list(service.targets.all())
        fixes = {name for it in targets if it.write_connection_id for name in self._fixes(it)}
        return ServiceCoverage(
            service,
            list(self._sees(service, targets)),
            sorted(fixes),
            sorted({name for it in targets for name in self._fixes(it)} - fixes),
            sorted(self._steps(service, targets), key=lambda step: -_WORTH[step.kind]),
            self.callers.get(service.pk, 0),
        )

    def _fixes(self, target: Target) -> list[str]:
        return [name for name, it in self.actions.items() if it.is_for(target) and it.suits(target)]

    def _sees(self, service: Service, targets: Sequence[Target]) -> Iterator[str]:
        if any(replica.job for replica in service.replicas.all()):
            yield _("Metrics")
        if service.namespace and self.kinds & self.examined:
            yield _("Its cluster")
        yield from sorted({str(self.titles.get(it.kind, it.kind)) for it in targets})
        stores = {name for name, kind in integrated_kinds().items() if kind.service_logs}
        if stores & self.kinds or any(it.kind == Target.Kind.PROCESS for it in targets):
            yield _("Logs")

    def _steps(self, service: Service, targets: Sequence[Target]) -> Iterator[CoverageStep]:
        def step(kind: StepKind, text: str, host: str = "") -> CoverageStep:
            return CoverageStep(kind, text, service.pk, host)

        if self.suggested[service.name]:
            yield step(StepKind.ACCEPT, _("Accept the targets that were found on its hosts"))
        account, hosts = account_for(service.technology), account_hosts(service)
        accounts = {
            it.catalog_host.name if it.catalog_host else ""
            for it in targets
            if account and it.kind == account.target_kind
        }
        if account and "" not in accounts:
            for host in (it for it in hosts if it not in accounts):
                text = account_title(account, host or service.name, write=False)
                yield step(StepKind.READ_ACCOUNT, text, host)
        has_process = any(it.kind == Target.Kind.PROCESS for it in targets)
        if not has_process and (lacking := [it for it in hosts if it and it not in self.connected]):
            text = _("Give a login on %(host)s to %(gain)s")
            yield step(StepKind.HOSTS, text % {"host": lacking[0], "gain": host_access().read.gain})
        if all(it.kind != Target.Kind.ENDPOINT for it in targets):
            for url in self.probed.get(service.pk, [])[:1]:
                yield CoverageStep(StepKind.ENDPOINT, endpoint_title(url), service.pk, url=url)
        if not (service.team_id or self.has_owner_label) and "prometheus" in self.kinds:
            yield step(StepKind.OWNER, _("Pick the label that names each service's owner"))
        yield from self._steps_to_fix(service, targets)

    def _steps_to_fix(self, service: Service, targets: Sequence[Target]) -> Iterator[CoverageStep]:
        account = account_for(service.technology)
        for target in targets:
            if target.write_connection_id:
                actions = [name for name, it in self.actions.items() if it.is_for(target)]
                if actions and not self._fixes(target):
                    text = _("Finish the settings of %(target)s, so that %(action)s can run")
                    text %= {"target": target, "action": actions[0]}
                    yield CoverageStep(
                        StepKind.TARGET_SETTINGS, text, service.pk, target_id=target.pk
                    )
            elif account and account.write and target.kind == account.target_kind:
                host = target.catalog_host.name if target.catalog_host else ""
                text = account_title(account, host or service.name, write=True)
                yield CoverageStep(StepKind.WRITE_ACCOUNT, text, service.pk, host)
            elif self._fixes(target):
                text = _("Give %(target)s a write connection, so that a fix can change it")
                text %= {"target": target}
                yield CoverageStep(StepKind.WRITE_CONNECTION, text, service.pk, target_id=target.pk)


def account_hosts(service: Service) -> list[str]:
    """In a cluster, a service is reached by its name and not by its nodes: that is one blank."""
    return [""] if service.namespace else host_names(service) or [""]


def account_title(account: Account, host: str, *, write: bool) -> str:
    if write and account.write:
        text, gain = _("Give a write account on %(host)s to %(gain)s"), account.write.gain
    elif account.read.lines:
        text, gain = _("Give a read account on %(host)s to %(gain)s"), account.read.gain
    else:
        text, gain = _("Accept the address of %(host)s to %(gain)s"), account.read.gain
    return text % {"host": host, "gain": gain}


def endpoint_title(url: str) -> str:
    return _("Accept the address %(url)s to see its certificate and its answers") % {"url": url}


def suggested_config(service: Service, host: str, account: Account, *, write: bool) -> JsonObject:
    """Nothing is asked of this address until an admin submits it."""
    machine = Host.known_as(host) if host else None
    config: JsonObject = {"host": ".".join(filter(None, [service.name, service.namespace]))}
    if machine:
        config["host"] = next(iter(machine.aliases + machine.addresses), machine.name)
        found = Suggestion.objects.filter(found_through__catalog_host=machine, service=service.name)
        ports = sorted({port for it in found for port in it.ports})
        usual = knowledge()[service.technology].recognised_by.ports
        if ports and not set(ports) & set(usual):
            config["port"] = ports[0]
    reader = service.targets.filter(kind=account.target_kind, catalog_host=machine).first()
    config |= reader.connection.config if reader else {}
    if "username" in integrated_kinds()[account.connection].config.model_fields:
        config["username"] = "aiops_write" if write else "aiops_read"
    return config


def unconnected_hosts(actor: Actor) -> list[str]:
    """Those that run something outside a cluster, or nothing that is known."""
    actor.require(Role.ADMIN)
    hosts = Host.objects.filter(retired_at=None).exclude(targets__kind=Target.Kind.HOST)
    nodes = Host.objects.filter(replicas__namespace__gt="")
    return list(hosts.exclude(pk__in=nodes).values_list("name", flat=True))


def suggestions(actor: Actor) -> QuerySet[Suggestion]:
    actor.require(Role.ADMIN)
    return Suggestion.objects.filter(target=None).select_related("found_through")


def host_searches(actor: Actor) -> QuerySet[HostSearch]:
    actor.require(Role.ADMIN)
    return HostSearch.objects.select_related("host").order_by("host__name")
