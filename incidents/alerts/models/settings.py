from datetime import timedelta

from django.core.validators import MinValueValidator
from django.db import models
from django.utils.translation import gettext as _

from aiops.core.models import SiteSettings
from incidents.alerts.matchers import Matcher
from incidents.alerts.models.validation import blaming


class TriageSettings(SiteSettings):
    group_wait = models.DurationField(
        default=timedelta(seconds=30),
        help_text="A new incident collects alerts for this long before it is investigated.",
    )
    group_interval = models.DurationField(
        default=timedelta(minutes=5),
        help_text="New alerts restart an investigation at most this often.",
    )
    correlation_window = models.DurationField(
        default=timedelta(minutes=10),
        help_text="Related alerts belong together if they arrive within this time of each other.",
    )
    max_incident_age = models.DurationField(
        default=timedelta(hours=1), help_text="An older incident takes only alerts that it has had."
    )
    settle_time = models.DurationField(
        default=timedelta(minutes=5),
        help_text="An incident closes when all its alerts have been resolved for this long.",
    )
    resolve_grace = models.DurationField(
        default=timedelta(minutes=6),
        help_text="An alert that still fires this long after its incident's end reopens it.",
    )
    flap_window = models.DurationField(
        default=timedelta(minutes=20),
        help_text="An alert flaps if it keeps starting again within this time. "
        "It is also the settle time of a flapping incident.",
    )
    storm_incidents = models.PositiveIntegerField(
        default=200,
        help_text="Once a source has opened this many incidents within the correlation window, "
        "its further unrelated alerts share one.",
    )
    inbox_limit = models.PositiveIntegerField(
        default=1_000_000, help_text="With this many alerts waiting, webhooks answer 503."
    )
    source_rate_limit = models.PositiveIntegerField(
        default=1_000_000,
        validators=[MinValueValidator(1)],
        help_text="A source that sends one web process more alerts a minute is answered with 503.",
    )
    heartbeat_alerts = models.TextField(
        default="Watchdog|DeadMansSwitch",
        help_text="A pattern for the names of alerts that always fire, and whose absence pages.",
    )
    machine_down_alerts = models.TextField(
        default="(?i)(kube)?(node|host|machine|server|kubelet|instance|target)[ _-]?"
        "(exporter|instance|is)?[ _-]?(down|not[ _-]?ready|unreachable|unavailable|offline|dead)",
        help_text="A pattern for the names of alerts that say that a machine has failed.",
    )
    machine_jobs = models.TextField(
        default="(?i)nodes?|hosts?|kubelet|cadvisor|telegraf|icmp|ping|snmp.*|blackbox.*"
        "|kubernetes-(nodes|cadvisor)|.*(node|windows)[_-]?exporter",
        help_text="A pattern for the jobs that watch machines, and so name no service.",
    )

    class Meta:
        verbose_name = verbose_name_plural = "triage settings"

    def clean(self) -> None:
        for field in ("heartbeat_alerts", "machine_down_alerts", "machine_jobs"):
            with blaming(field):
                Matcher(field, "=~", getattr(self, field))
        for duration in self._meta.fields:
            value = getattr(self, duration.name)
            with blaming(duration.name):
                if isinstance(value, timedelta) and not timedelta(0) <= value <= timedelta(days=30):
                    raise ValueError(_("Give a time between 0 and 30 days."))
