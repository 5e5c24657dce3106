"""Filling the catalogue: from a server's address, and from what an incident shows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

from django.conf import settings
from django.utils.translation import gettext, ngettext
from django.utils.translation import gettext_noop as _
from pydantic import Field

from aiops.commands.base import Command, IncidentCommand, Line, Text
from aiops.connectors.errors import ConnectorError
from aiops.connectors.guard import guarded
from aiops.connectors.recognition import Address, Server, recognise
from aiops.core.errors import ConflictError, RefusedError
from aiops.core.roles import Actor, Role
from aiops.queries.connected import Seen, seen_through
from aiops.queries.situation import Situation
from aiops.workflows.connecting import Connected, connect
from incidents.alerts.models import Alert
from incidents.coverage import rules
from incidents.investigation.missing_calls import add_calls


@dataclass(frozen=True)
class ConnectReport:
    product: str
    url: str
    connection: str
    source: Annotated[str, Field(serialization_alias="alert_source")]
    # None for an Alertmanager.
    found: Seen | None
    # How its alerts are read, and who is paged for them.
    alerts: list[str]
    # Addresses that nobody has asked yet. Connect one to accept it.
    suggested_alertmanagers: list[str]
    # For alertmanager.yml. It holds the source's token, so only the first run has it.
    webhook: str
    problems: list[str]


class Connect(Command):
    name, label, role = "connect", _("Connect"), Role.ADMIN
    about = _(
        "Finds your services in Prometheus, Thanos, Mimir or VictoriaMetrics, and reads the "
        "alerts that fire there or in Alertmanager. It changes nothing on that server."
    )

    url: Line = Field(title=_("Address"), min_length=1, repr=False)
    username: Line = Field("", title=_("User"))
    password: Line = Field("", repr=False)
    token: Text = Field("", title=_("Bearer token"), repr=False)
    tenant: Line = Field("", description=_("Sent as the header X-Scope-OrgID."))
    ca_certificate: Text = Field("", title=_("Certificate of a private CA"))
    alertmanager: Line = Field(
        "",
        description=_("Its address, so that its silences count. It may hold a user and password."),
        repr=False,
    )
    environment: Line = Field(
        "", description=_("That of the alerts whose labels name none. By default, production.")
    )

    def run(self, actor: Actor) -> ConnectReport:
        actor.require(self.role)
        address = Address(**self.model_dump(exclude={"alertmanager", "environment"}))
        with guarded(read_only=True) as guard:
            try:
                server = recognise(address)
                done = connect(server, self._alertmanager(server), self.environment, actor=actor)
            except ConnectorError as error:
                raise RefusedError(guard.scrub(str(error))) from None
        rules.enqueue_all()
        source, url = done.source, settings.PUBLIC_URL + done.source.webhook_path
        return ConnectReport(
            product=server.product,
            url=server.url,
            connection=done.connection.name,
            source=source.name,
            found=seen_through(done.connection) if done.connection.kind == "prometheus" else None,
            alerts=list(_how_alerts_come(done)),
            suggested_alertmanagers=done.suggested,
            webhook=done.token and source.sender.configuration_for(url, done.token),
            problems=done.problems,
        )

    def _alertmanager(self, server: Server) -> Server | None:
        """The other server's credentials are not sent there."""
        if not self.alertmanager:
            return None
        address = Address(self.alertmanager, tenant=self.tenant, ca_certificate=self.ca_certificate)
        manager = recognise(address, "alertmanager")
        if (server.connection.kind, manager.connection.kind) != ("prometheus", "alertmanager"):
            raise RefusedError(
                gettext("Give a Prometheus and its Alertmanager. These are %(one)s and %(other)s.")
                % {"one": server.product, "other": manager.product}
            )
        return manager


def _how_alerts_come(done: Connected) -> Iterator[str]:
    source = done.source
    if not source.enabled:
        yield gettext("No alerts are read: the source %(source)s is disabled.") % {"source": source}
        return
    if source.alertmanager:
        text = gettext("Alerts and silences are read from %(url)s.")
        yield text % {"url": source.alertmanager.config["url"]}
    else:
        yield gettext("Alerts are read from %(url)s.") % {"url": done.connection.config["url"]}
    firing = Alert.objects.filter(read_by=source, status=Alert.Status.FIRING, muted_by="")
    if count := firing.filter(quiet=Alert.Quiet.ALREADY_FIRING).count():
        yield ngettext(
            "%(count)s alert was already firing. It is investigated, and pages nobody.",
            "%(count)s alerts were already firing. They are investigated, and page nobody.",
            count,
        ) % {"count": count}
    if done.silences_unknown:
        yield gettext(
            "Until you connect Alertmanager too, every new alert pages by your routes, even one "
            "that is silenced there."
        )


class AddCalls(IncidentCommand):
    name, label, role = "add_calls", _("Add to the catalogue"), Role.ADMIN
    about = _("Adds the calls that this incident suggests, so that the next one is traced by them.")

    @classmethod
    def offered(cls, now: Situation) -> bool:
        return bool(now.missing_calls)

    def run(self, incident_id: int, actor: Actor) -> None:
        actor.require(self.role)
        if not (calls := Situation(incident_id, actor).missing_calls):
            raise ConflictError(gettext("This incident suggests no call that the catalogue lacks."))
        add_calls(calls, actor=actor)
