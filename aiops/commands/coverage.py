"""Letting AIOps see and fix more: accounts, hosts, what is found on them, and owners."""

from typing import Any

from django.utils.translation import gettext
from django.utils.translation import gettext_noop as _
from pydantic import Field

from aiops.audit import trail
from aiops.commands.base import Command, Id, Line, Text
from aiops.core.errors import RefusedError
from aiops.core.language import recorded
from aiops.core.roles import Actor, Role
from aiops.queries.base import one
from aiops.queries.coverage import account_hosts, suggested_config
from aiops.queries.services import visible_services, with_inherited
from incidents.catalog.models import Host, Service
from incidents.coverage import accounts, endpoints, hosts, looks, owners, rules
from incidents.coverage.declarations import Account

MOST_HOSTS = 500


class LookNow(Command):
    name, label = "ask_for_look", _("Look now")
    about = _("Reads the service and what it depends on, in a job. It changes nothing.")

    def run(self, service_id: int, actor: Actor) -> None:
        looks.ask_for_look(one(visible_services(actor), pk=service_id), actor=actor)


def account_of(service_id: int, host: str, write: bool, actor: Actor) -> tuple[Service, Account]:
    """Raises RefusedError if the service can have no such account."""
    actor.require(Role.ADMIN)
    (service,) = with_inherited([one(visible_services(actor), pk=service_id)])
    account = accounts.account_for(service.technology)
    if not account or (write and not account.write):
        raise RefusedError(gettext("%(service)s takes no such account.") % {"service": service})
    if host and host not in account_hosts(service):
        text = gettext("%(service)s is not known to run on %(host)s.")
        raise RefusedError(text % {"service": service, "host": host})
    return service, account


class AddAccount(Command):
    name, label, role = "add_account", _("Test and save"), Role.ADMIN
    about = _("Tries an account on one of the service's servers and, if it works, registers it.")

    host: Line = Field("", description=_("As the step names it."))
    write: bool = False
    config: dict[str, Any] = Field({}, description=_("What differs from the suggested settings."))
    secrets: dict[str, Any] = Field({}, repr=False)
    only_test: bool = False

    def run(self, service_id: int, actor: Actor) -> str:
        """Says what answered."""
        service, account = account_of(service_id, self.host, self.write, actor)
        config = suggested_config(service, self.host, account, write=self.write) | self.config
        where = {"service": service, "host": config["host"]}
        machine = Host.known_as(self.host)
        learnt = set(machine.addresses) - set(machine.aliases) if machine else set()
        if config["host"] in learnt and not (self.write or "host" in self.config):
            # Whoever runs a scrape target must not choose where a password goes.
            raise RefusedError(
                gettext("%(host)s was only discovered. To accept it, give it as config.host.")
                % where
            )
        summary = recorded("Tried an account for %(service)s at %(host)s", **where)
        trail.record(trail.Kind.CONFIGURATION, "account_tried", actor, summary, subject=service)
        answer = accounts.try_account(account, config, self.secrets)
        if not self.only_test:
            given = service, self.host, account, config, self.secrets
            accounts.add_account(*given, write=self.write, actor=actor)
        return answer


class AddEndpoint(Command):
    name, label, role = "add_endpoint", _("Test and save"), Role.ADMIN
    about = _("Asks an address that a probe of the service asks and, if it answers, registers it.")

    url: Line = Field(title=_("Address"))
    ca_certificate: Text = Field(
        "", title=_("Certificate of a private CA"), description=_("In PEM form, if it has one.")
    )

    def run(self, service_id: int, actor: Actor) -> str:
        """Says what answered."""
        (service,) = with_inherited([one(visible_services(actor), pk=service_id)])
        return endpoints.add_endpoint(service, self.url, self.ca_certificate, actor=actor)


class ConnectHosts(Command):
    name, label, role = "connect_hosts", _("Connect and search"), Role.ADMIN
    about = _(
        "Logs in to each host, and finds its units, containers, log files and ports. It changes "
        "nothing there. What it finds is only suggested, until you accept it."
    )

    hosts: list[Line] = Field(
        min_length=1,
        max_length=MOST_HOSTS,
        description=_("A name on each line and, if that is not its address, the address after it."),
    )
    host_keys: str = Field(
        max_length=1_000_000, description=_("As in known_hosts. No other key is ever accepted.")
    )
    username: Line = Field("aiops_read", title=_("User"))
    private_key: Text = Field("", repr=False)
    passphrase: Line = Field("", repr=False)
    password: Line = Field("", description=_("In place of a key."), repr=False)
    port: int = Field(22, ge=1, le=65535)
    config: dict[str, Any] = Field({}, description=_("More settings of each connection."))
    managers: list[Line] = Field(
        [], description=_("Only if a socket is not the usual one, as supervisor:/srv/app.sock.")
    )

    def run(self, actor: Actor) -> None:
        actor.require(self.role)
        lines = [line.split() for line in self.hosts]
        if any(len(words) not in (1, 2) or len(words[0]) > 253 for words in lines):
            raise RefusedError(gettext("Give each host as its name, or its name and its address."))
        secrets = self.model_dump(include={"private_key", "passphrase", "password"})
        hosts.connect_hosts(
            {words[0]: words[-1] for words in lines},
            self.host_keys,
            self.config | {"username": self.username, "port": self.port},
            {name: value for name, value in secrets.items() if value},
            {"managers": self.managers} if self.managers else {},
            actor=actor,
        )


class SearchHosts(Command):
    name, label, role = "search_hosts", _("Search again"), Role.ADMIN
    about = _("Searches every connected host for what runs there now.")

    def run(self, actor: Actor) -> None:
        hosts.search_again(actor=actor)


class AcceptSuggestions(Command):
    name, label, role = "accept_suggestions", _("Accept"), Role.ADMIN
    about = _("Registers these as targets that can be read, and not changed.")

    ids: list[Id] = Field(min_length=1, max_length=10_000)

    def run(self, actor: Actor) -> list[str]:
        """The names of the new targets."""
        return [target.name for target in hosts.accept(self.ids, actor=actor)]


class SetOwnerLabel(Command):
    name, label, role = "set_owner_label", _("Use this label"), Role.ADMIN
    about = _(
        "Each scraped service then belongs to the team that this label names, and teams are made "
        "as needed. An owner that you have set stays."
    )

    owner_label: str = Field("", max_length=200, pattern=r"^[^\x00]*$", title=_("Label"))

    def run(self, actor: Actor) -> None:
        owners.set_owner_label(self.owner_label, actor=actor)


class ReadRules(Command):
    name, label, role = "read_rules", _("Read the rules again"), Role.ADMIN
    about = _("Reads the alerting rules of each Prometheus, in a job.")

    def run(self, actor: Actor) -> None:
        actor.require(self.role)
        rules.enqueue_all()
