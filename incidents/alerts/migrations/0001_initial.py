import datetime

import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import incidents.alerts.models.sources


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("connectors", "0001_initial"),
        ("incidents", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Clue",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "key",
                        "incident_id",
                        "cluster",
                        "namespace",
                        "service",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("key", models.TextField(db_collation="C")),
                ("incident_id", models.BigIntegerField(db_index=True)),
                ("cluster", models.TextField()),
                ("namespace", models.TextField()),
                ("service", models.TextField()),
                ("at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="IncidentTriage",
            fields=[
                (
                    "incident",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="triage",
                        serialize=False,
                        to="incidents.incident",
                    ),
                ),
                ("opened_at", models.DateTimeField()),
                ("alert_count", models.IntegerField(default=0)),
                ("firing_count", models.IntegerField(default=0)),
                ("alerts_changed_at", models.DateTimeField()),
                ("stale", models.BooleanField(default=True)),
                ("has_news", models.BooleanField(default=False)),
                ("investigated_at", models.DateTimeField(blank=True, null=True)),
                ("flapping", models.BooleanField(default=False)),
                ("kept_apart", models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name="Inhibitor",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "key",
                        "identity",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("key", models.TextField(db_collation="C")),
                ("identity", models.TextField(db_collation="C", db_index=True)),
                ("reason", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="InhibitRule",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100, unique=True)),
                (
                    "source_matchers",
                    models.TextField(
                        help_text='As in Alertmanager: service="cart", severity=~"warning|info"'
                    ),
                ),
                ("target_matchers", models.TextField(help_text="The alerts to mute.")),
                (
                    "equal",
                    models.JSONField(
                        blank=True,
                        default=list,
                        help_text='Labels that both must agree on: ["cluster", "node"]',
                    ),
                ),
                ("indexed_as", models.CharField(blank=True, editable=False)),
            ],
        ),
        migrations.CreateModel(
            name="Inspection",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("cluster", models.TextField(blank=True)),
                ("namespace", models.TextField(blank=True)),
                ("service", models.TextField(blank=True)),
                ("node", models.TextField(blank=True)),
                ("host", models.TextField(blank=True)),
                ("instance", models.TextField(blank=True)),
                ("name", models.CharField(max_length=100, unique=True)),
                ("enabled", models.BooleanField(default=True)),
                (
                    "schedule",
                    models.CharField(help_text="In cron's syntax: 0 2 * * sat", max_length=200),
                ),
                ("time_zone", models.CharField(default="UTC", max_length=64)),
                (
                    "definition",
                    models.JSONField(
                        help_text='What holds when all is well: {"probe": "disk_usage", "op": "<", "value": 90}',
                        verbose_name="check",
                    ),
                ),
                (
                    "severity",
                    models.CharField(
                        choices=[
                            ("info", "Info"),
                            ("warning", "Warning"),
                            ("critical", "Critical"),
                        ],
                        default="warning",
                    ),
                ),
                ("environment", models.CharField(default="production", max_length=50)),
                ("last_run_at", models.DateTimeField(editable=False, null=True)),
                (
                    "last_outcome",
                    models.CharField(
                        blank=True,
                        choices=[("holds", "Holds"), ("fails", "Fails"), ("unknown", "Unknown")],
                        editable=False,
                    ),
                ),
                ("last_explanation", models.TextField(blank=True, editable=False)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="MaintenanceWindow",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100, unique=True)),
                ("enabled", models.BooleanField(default=True)),
                (
                    "schedule",
                    models.CharField(help_text="In cron's syntax: 0 2 * * sat", max_length=200),
                ),
                ("time_zone", models.CharField(default="UTC", max_length=64)),
                (
                    "duration",
                    models.DurationField(
                        validators=[
                            django.core.validators.MinValueValidator(
                                datetime.timedelta(seconds=60)
                            ),
                            django.core.validators.MaxValueValidator(datetime.timedelta(days=31)),
                        ]
                    ),
                ),
                (
                    "matchers",
                    models.TextField(
                        blank=True,
                        help_text='As in Alertmanager: service="cart", severity=~"warning|info". Empty mutes all.',
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="TriageSettings",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "group_wait",
                    models.DurationField(
                        default=datetime.timedelta(seconds=30),
                        help_text="A new incident collects alerts for this long before it is investigated.",
                    ),
                ),
                (
                    "group_interval",
                    models.DurationField(
                        default=datetime.timedelta(seconds=300),
                        help_text="New alerts restart an investigation at most this often.",
                    ),
                ),
                (
                    "correlation_window",
                    models.DurationField(
                        default=datetime.timedelta(seconds=600),
                        help_text="Related alerts belong together if they arrive within this time of each other.",
                    ),
                ),
                (
                    "max_incident_age",
                    models.DurationField(
                        default=datetime.timedelta(seconds=3600),
                        help_text="An older incident takes only alerts that it has had.",
                    ),
                ),
                (
                    "settle_time",
                    models.DurationField(
                        default=datetime.timedelta(seconds=300),
                        help_text="An incident closes when all its alerts have been resolved for this long.",
                    ),
                ),
                (
                    "resolve_grace",
                    models.DurationField(
                        default=datetime.timedelta(seconds=360),
                        help_text="An alert that still fires this long after its incident's end reopens it.",
                    ),
                ),
                (
                    "flap_window",
                    models.DurationField(
                        default=datetime.timedelta(seconds=1200),
                        help_text="An alert flaps if it keeps starting again within this time. It is also the settle time of a flapping incident.",
                    ),
                ),
                (
                    "storm_incidents",
                    models.PositiveIntegerField(
                        default=200,
                        help_text="Once a source has opened this many incidents within the correlation window, its further unrelated alerts share one.",
                    ),
                ),
                (
                    "inbox_limit",
                    models.PositiveIntegerField(
                        default=1000000,
                        help_text="With this many alerts waiting, webhooks answer 503.",
                    ),
                ),
                (
                    "source_rate_limit",
                    models.PositiveIntegerField(
                        default=1000000,
                        help_text="A source that sends one web process more alerts a minute is answered with 503.",
                        validators=[django.core.validators.MinValueValidator(1)],
                    ),
                ),
                (
                    "heartbeat_alerts",
                    models.TextField(
                        default="Watchdog|DeadMansSwitch",
                        help_text="A pattern for the names of alerts that always fire, and whose absence pages.",
                    ),
                ),
                (
                    "machine_down_alerts",
                    models.TextField(
                        default="(?i)(kube)?(node|host|machine|server|kubelet|instance|target)[ _-]?(exporter|instance|is)?[ _-]?(down|not[ _-]?ready|unreachable|unavailable|offline|dead)",
                        help_text="A pattern for the names of alerts that say that a machine has failed.",
                    ),
                ),
                (
                    "machine_jobs",
                    models.TextField(
                        default="(?i)nodes?|hosts?|kubelet|cadvisor|telegraf|icmp|ping|snmp.*|blackbox.*|kubernetes-(nodes|cadvisor)|.*(node|windows)[_-]?exporter",
                        help_text="A pattern for the jobs that watch machines, and so name no service.",
                    ),
                ),
            ],
            options={
                "verbose_name": "triage settings",
                "verbose_name_plural": "triage settings",
            },
        ),
        migrations.CreateModel(
            name="Source",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.SlugField(max_length=100, unique=True)),
                ("kind", models.CharField(choices=incidents.alerts.models.sources.sender_kinds)),
                ("built_in", models.BooleanField(default=False, editable=False)),
                ("enabled", models.BooleanField(default=True)),
                (
                    "environment",
                    models.CharField(
                        default="production",
                        help_text="Alerts of different environments are never grouped.",
                        max_length=50,
                    ),
                ),
                ("token_digest", models.CharField(blank=True, editable=False)),
                ("encrypted_secrets", models.TextField(blank=True, editable=False)),
                (
                    "allow_url_token",
                    models.BooleanField(
                        default=False,
                        help_text="Proxies log URLs. Senders that cannot set a header may always do so.",
                        verbose_name="allow the token in the URL",
                    ),
                ),
                ("label_mapping", models.JSONField(blank=True, default=dict)),
                ("field_mapping", models.JSONField(blank=True, default=dict)),
                (
                    "confined_to",
                    models.JSONField(
                        blank=True,
                        default=dict,
                        help_text='For example {"namespace": ["shop", "shop-*"]}. Alerts about anything else are stored, but open no incident.',
                    ),
                ),
                (
                    "expire_after",
                    models.DurationField(
                        default=datetime.timedelta(days=1),
                        help_text="An alert that is not sent again for this long expires.",
                        validators=[
                            django.core.validators.MinValueValidator(datetime.timedelta(seconds=1)),
                            django.core.validators.MaxValueValidator(datetime.timedelta(days=365)),
                        ],
                    ),
                ),
                (
                    "heartbeat_timeout",
                    models.DurationField(
                        default=datetime.timedelta(seconds=600),
                        help_text="Once a Watchdog alert has come, its absence for this long pages.",
                        validators=[
                            django.core.validators.MinValueValidator(datetime.timedelta(seconds=1)),
                            django.core.validators.MaxValueValidator(datetime.timedelta(days=365)),
                        ],
                    ),
                ),
                (
                    "alertmanager",
                    models.ForeignKey(
                        blank=True,
                        help_text="Where its silences and live alerts are read back.",
                        limit_choices_to={"kind": "alertmanager"},
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="connectors.connection",
                    ),
                ),
                (
                    "prometheus",
                    models.ForeignKey(
                        blank=True,
                        help_text="Where the rules of its alerts are read, to verify a fix.",
                        limit_choices_to={"kind": "prometheus"},
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="connectors.connection",
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Silence",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "matchers",
                    models.TextField(
                        help_text='As in Alertmanager: service="cart", severity=~"warning|info"'
                    ),
                ),
                ("starts_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("ends_at", models.DateTimeField(db_index=True)),
                ("comment", models.TextField()),
                ("created_by", models.CharField(blank=True, editable=False)),
                ("external_id", models.CharField(blank=True, editable=False)),
                (
                    "source",
                    models.ForeignKey(
                        blank=True,
                        help_text="Empty for every source.",
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="alerts.source",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("received_at", models.DateTimeField()),
                (
                    "outcome",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("stored", "Stored"),
                            ("ignored", "Ignored"),
                            ("refused", "Refused"),
                            ("set_aside", "Set aside"),
                        ]
                    ),
                ),
                ("alert_count", models.PositiveIntegerField(default=0)),
                ("note", models.TextField(blank=True)),
                ("link", models.TextField(blank=True)),
                ("payload", models.BinaryField(null=True)),
                (
                    "source",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="deliveries",
                        to="alerts.source",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "deliveries",
                "indexes": [
                    models.Index(fields=["outcome", "source", "id"], name="delivery_by_outcome")
                ],
            },
        ),
        migrations.CreateModel(
            name="Alert",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("cluster", models.TextField(blank=True)),
                ("namespace", models.TextField(blank=True)),
                ("service", models.TextField(blank=True)),
                ("node", models.TextField(blank=True)),
                ("host", models.TextField(blank=True)),
                ("instance", models.TextField(blank=True)),
                ("fingerprint", models.CharField(db_collation="C")),
                ("starts_at", models.DateTimeField()),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("firing", "Firing"),
                            ("resolved", "Resolved"),
                            ("superseded", "Superseded"),
                            ("expired", "Expired"),
                            ("silenced", "Silenced"),
                        ],
                        default="firing",
                    ),
                ),
                ("ends_at", models.DateTimeField(blank=True, null=True)),
                ("name", models.TextField()),
                (
                    "severity",
                    models.CharField(
                        choices=[
                            ("info", "Info"),
                            ("warning", "Warning"),
                            ("critical", "Critical"),
                        ],
                        default="warning",
                    ),
                ),
                ("labels", models.JSONField(default=dict)),
                ("annotations", models.JSONField(default=dict)),
                ("links", models.JSONField(default=dict)),
                ("sender_group", models.TextField(blank=True)),
                ("about_monitoring", models.BooleanField(default=False)),
                ("received_at", models.DateTimeField()),
                ("last_seen_at", models.DateTimeField()),
                ("sent_at", models.DateTimeField(blank=True, null=True)),
                ("expires_at", models.DateTimeField(blank=True, null=True)),
                ("flaps", models.PositiveIntegerField(default=0)),
                ("group_reason", models.TextField(blank=True)),
                ("earlier_incident_id", models.BigIntegerField(blank=True, null=True)),
                ("symptom", models.BigIntegerField(default=0)),
                ("muted_by", models.TextField(blank=True)),
                ("muted_reason", models.TextField(blank=True)),
                (
                    "incident",
                    models.ForeignKey(
                        blank=True,
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="alerts",
                        to="incidents.incident",
                    ),
                ),
                (
                    "source",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="alerts",
                        to="alerts.source",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        fields=["incident", "status", "symptom"], name="alert_by_incident"
                    ),
                    models.Index(
                        fields=["service", "name", "status", "severity"], name="alert_by_kind"
                    ),
                    models.Index(
                        condition=models.Q(("status", "firing")),
                        fields=["expires_at"],
                        name="alert_expiry",
                    ),
                    models.Index(
                        condition=models.Q(
                            ("status", "firing"), models.Q(("muted_by", ""), _negated=True)
                        ),
                        fields=["muted_by"],
                        name="alert_muted",
                    ),
                ],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("source", "fingerprint", "starts_at"), name="alert_episode_once"
                    )
                ],
            },
        ),
    ]
