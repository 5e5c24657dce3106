"""The steps from an empty install to a working one, each ticked off by what has really happened."""

from dataclasses import dataclass

from django.db.models import QuerySet
from django.urls import reverse
from django.utils.translation import gettext as _

from aiops.connectors.models import Connection
from incidents.alerts.models import Alert, Source
from incidents.catalog.models import Target
from incidents.evidence.models import Evidence
from incidents.investigation.gateway import has_model
from incidents.notify.models import Channel, Route


@dataclass(frozen=True)
class SetupStep:
    done: bool
    title: str
    hint: str
    button: str
    url: str


def essential_steps() -> list[SetupStep]:
    source = Source.objects.order_by("pk").first()
    pagers = Channel.objects.exclude(kind=Channel.Kind.HEARTBEAT)
    channel = pagers.order_by("pk").first()
    prometheus = Connection.objects.filter(kind="prometheus")
    connection = prometheus.order_by("pk").first()
    # A test alert speaks of the monitoring itself.
    real = Alert.objects.filter(source__built_in=False, about_monitoring=False)
    return [
        SetupStep(
            _has_answered(prometheus),
            _("Connect Prometheus"),
            _("Its address is all that it takes to find your services and read their alerts."),
            _("Open the connection") if connection else _("Connect"),
            _admin("connectors_connection", connection)
            if connection
            else reverse("console:connect"),
        ),
        SetupStep(
            source is not None,
            _("Add an alert source"),
            _("Alertmanager, Grafana or another sender gets an address and a token of its own."),
            _("Add a source"),
            _admin("alerts_source", None),
        ),
        SetupStep(
            real.exists(),
            _("Receive the first real alert"),
            _("The source's page has the text to paste into the sender, and shows what arrives."),
            _("Open the source"),
            _admin("alerts_source", source),
        ),
        *_alertmanager_step(),
        SetupStep(
            channel is not None,
            _("Add a channel for pages"),
            _("Feishu, Slack, PagerDuty, email, DingTalk, WeCom or a webhook."),
            _("Add a channel"),
            _admin("notify_channel", None),
        ),
        SetupStep(
            Route.objects.exists(),
            _("Say who is paged"),
            _("A route leads incidents to channels. Begin with one for every team and severity."),
            _("Add a route"),
            _admin("notify_route", None, min_severity="info"),
        ),
        SetupStep(
            pagers.exclude(last_sent_at=None).exists(),
            _("Get the first page"),
            _("Send a test from the channel's page, and see that your phone rings."),
            _("Open the channel"),
            _admin("notify_channel", channel),
        ),
    ]


def _alertmanager_step() -> list[SetupStep]:
    """Only while an alert fires that it may have silenced."""
    unsure = Alert.objects.filter(status=Alert.Status.FIRING, quiet=Alert.Quiet.SILENCES_UNKNOWN)
    if not unsure.filter(read_by__reads_alerts=True).exists():
        return []
    hint = _("Until its silences can be read, an alert pages even if it is silenced there.")
    return [
        SetupStep(False, _("Connect Alertmanager"), hint, _("Connect"), reverse("console:connect"))
    ]


def has_no_prometheus() -> bool:
    return not Connection.objects.filter(kind="prometheus").exists()


def further_steps() -> list[SetupStep]:
    return [
        SetupStep(
            Target.objects.exclude(discovered=True, write_connection=None).exists(),
            _("Register a target"),
            _("Fixes can change only what is registered, and at first only with an approval."),
            _("Add a target"),
            reverse("console:coverage"),
        ),
        SetupStep(
            has_model(),
            _("Connect a model"),
            _("The agent then looks into faults that no runbook knows."),
            _("Add a connection"),
            _admin("connectors_connection", None, kind="llm"),
        ),
    ]


def _has_answered(prometheus: QuerySet[Connection]) -> bool:
    """To a test, or to a probe that drew a chart from it."""
    sound = prometheus.filter(last_error="")
    charts = Evidence.objects.filter(shape=Evidence.Shape.CHART, error="")
    return sound.exclude(checked_at=None).exists() or (sound.exists() and charts.exists())


def _admin(model: str, row: Source | Channel | Connection | None, **prefilled: str) -> str:
    """The row's page or, without a row, the form for a new one."""
    if row:
        return reverse(f"admin:{model}_change", args=[row.pk])
    return reverse(f"admin:{model}_add", query=prefilled)
