import datetime

import django.core.validators
import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("catalog", "0001_initial"),
        ("evidence", "0001_initial"),
        ("incidents", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="InvestigationSettings",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "ranker_history",
                    models.DurationField(
                        default=datetime.timedelta(seconds=3600),
                        help_text="How much of the time before the alert is normal.",
                    ),
                ),
                (
                    "ranker_step",
                    models.DurationField(
                        default=datetime.timedelta(seconds=30),
                        help_text="Rates are taken over four steps, which must hold at least two scrapes.",
                        validators=[
                            django.core.validators.MinValueValidator(datetime.timedelta(seconds=1))
                        ],
                    ),
                ),
                (
                    "max_rounds",
                    models.PositiveSmallIntegerField(
                        default=7, validators=[django.core.validators.MinValueValidator(1)]
                    ),
                ),
                (
                    "max_tokens",
                    models.PositiveIntegerField(
                        default=60000,
                        help_text="For one run of the agent.",
                        validators=[django.core.validators.MinValueValidator(1)],
                    ),
                ),
                (
                    "max_time",
                    models.DurationField(
                        default=datetime.timedelta(seconds=300),
                        help_text="For one run of the agent, not counting waits for a person.",
                        validators=[
                            django.core.validators.MinValueValidator(datetime.timedelta(seconds=1))
                        ],
                    ),
                ),
                (
                    "probe_timeout",
                    models.DurationField(
                        default=datetime.timedelta(seconds=60),
                        help_text="For all the probes of one round.",
                        validators=[
                            django.core.validators.MinValueValidator(datetime.timedelta(seconds=1))
                        ],
                    ),
                ),
                (
                    "answer_timeout",
                    models.DurationField(
                        default=datetime.timedelta(seconds=180),
                        help_text="How long the agent's question waits for a person.",
                    ),
                ),
            ],
            options={
                "verbose_name": "investigation settings",
                "verbose_name_plural": "investigation settings",
            },
        ),
        migrations.CreateModel(
            name="ModelLimits",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "requests_per_minute",
                    models.PositiveIntegerField(
                        default=60, validators=[django.core.validators.MinValueValidator(1)]
                    ),
                ),
                (
                    "tokens_per_minute",
                    models.PositiveIntegerField(
                        default=200000, validators=[django.core.validators.MinValueValidator(1)]
                    ),
                ),
                (
                    "tokens_per_day",
                    models.PositiveIntegerField(
                        default=5000000,
                        help_text="Counted from midnight UTC. 0 turns all model calls off.",
                    ),
                ),
                (
                    "call_deadline",
                    models.DurationField(
                        default=datetime.timedelta(seconds=120),
                        help_text="For one answer, with all its waits and retries.",
                        validators=[
                            django.core.validators.MinValueValidator(datetime.timedelta(seconds=1))
                        ],
                    ),
                ),
                (
                    "retries",
                    models.PositiveSmallIntegerField(
                        default=3,
                        help_text="After a rate limit, a server error or a lost connection.",
                    ),
                ),
            ],
            options={
                "verbose_name": "model limits",
                "verbose_name_plural": "model limits",
            },
        ),
        migrations.CreateModel(
            name="AgentRun",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("incident_version", models.PositiveIntegerField(null=True)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("idle", "Idle"),
                            ("thinking", "Thinking"),
                            ("tool_calling", "Running probes"),
                            ("waiting_user", "Waiting for an answer"),
                            ("responding", "Responding"),
                            ("error", "Error"),
                        ],
                        default="idle",
                    ),
                ),
                ("step", models.PositiveIntegerField(default=0)),
                (
                    "outcome",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("confirmed", "Confirmed"),
                            ("best_effort", "Best effort"),
                            ("answered", "Answered"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                        ],
                    ),
                ),
                ("reason", models.TextField(blank=True)),
                ("created_at", models.DateTimeField()),
                ("deadline_at", models.DateTimeField(null=True)),
                ("rounds", models.PositiveSmallIntegerField(default=0)),
                ("tokens", models.PositiveIntegerField(default=0)),
                ("briefing", models.JSONField(default=dict)),
                ("reply", models.JSONField(default=dict)),
                ("excerpts", models.JSONField(default=dict)),
                ("objections", models.JSONField(default=list)),
                (
                    "incident",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="agent_runs",
                        to="incidents.incident",
                    ),
                ),
            ],
            options={
                "get_latest_by": "id",
            },
        ),
        migrations.CreateModel(
            name="Diagnosis",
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
                ("created_at", models.DateTimeField()),
                (
                    "source",
                    models.CharField(
                        choices=[
                            ("runbook", "Runbook"),
                            ("similar", "Similar incident"),
                            ("agent", "Agent"),
                            ("ranker", "Ranker"),
                            ("person", "Person"),
                        ]
                    ),
                ),
                ("tier", models.PositiveSmallIntegerField(null=True)),
                ("confirmed", models.BooleanField()),
                ("component", models.TextField(blank=True)),
                ("failure_mode", models.TextField(blank=True)),
                ("summary", models.TextField()),
                ("confidence", models.FloatField()),
                ("reasons", models.JSONField(default=list)),
                ("labels", models.JSONField(default=dict)),
                ("proposal", models.JSONField(blank=True, null=True)),
                ("reference", models.TextField(blank=True)),
                ("facts_version", models.PositiveIntegerField(default=0)),
                (
                    "decisive_checks",
                    models.ManyToManyField(related_name="diagnoses", to="evidence.checkresult"),
                ),
                (
                    "incident",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="diagnoses",
                        to="incidents.incident",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "diagnoses",
                "get_latest_by": "id",
                "indexes": [
                    models.Index(
                        condition=models.Q(("confirmed", True), ("source", "runbook")),
                        fields=["reference", "incident"],
                        include=("created_at",),
                        name="diagnosis_runbook_hits",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Exchange",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField(db_index=True)),
                ("purpose", models.CharField()),
                ("model", models.CharField()),
                ("request", models.JSONField()),
                ("response", models.JSONField(null=True)),
                ("error", models.TextField(blank=True)),
                ("input_tokens", models.PositiveIntegerField()),
                ("output_tokens", models.PositiveIntegerField()),
                ("cost", models.DecimalField(decimal_places=6, default=0, max_digits=14)),
                ("seconds", models.FloatField(null=True)),
                (
                    "incident",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="exchanges",
                        to="incidents.incident",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Hypothesis",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.PositiveSmallIntegerField()),
                ("description", models.TextField()),
                ("component", models.TextField()),
                ("fault_domain", models.CharField()),
                ("failure_mode", models.TextField()),
                ("evidence_needed", models.TextField()),
                ("prior", models.FloatField()),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("investigating", "Investigating"),
                            ("confirmed", "Confirmed"),
                            ("refuted", "Refuted"),
                            ("insufficient_evidence", "Insufficient evidence"),
                            ("best_effort", "Best effort"),
                        ],
                        default="investigating",
                    ),
                ),
                ("verdict", models.TextField(blank=True)),
                ("model_figure", models.FloatField(null=True)),
                ("confidence", models.FloatField(default=0)),
                ("citations", models.JSONField(default=list)),
                (
                    "checks",
                    models.ManyToManyField(related_name="hypotheses", to="evidence.checkresult"),
                ),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="hypotheses",
                        to="investigation.agentrun",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "hypotheses",
                "ordering": ["number"],
            },
        ),
        migrations.CreateModel(
            name="Question",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("from_agent", models.BooleanField()),
                ("asked_by", models.CharField()),
                ("asked_at", models.DateTimeField()),
                ("text", models.TextField()),
                ("answer", models.TextField(blank=True)),
                ("answered_by", models.CharField(blank=True)),
                ("closed_at", models.DateTimeField(null=True)),
                ("evidence", models.ManyToManyField(related_name="+", to="evidence.evidence")),
                (
                    "incident",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="questions",
                        to="incidents.incident",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="questions",
                        to="investigation.agentrun",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="RankerQuery",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.SlugField(max_length=100, unique=True)),
                (
                    "metric",
                    models.SlugField(
                        help_text="Its words say what is harmful, as in latency_p99, error_ratio or queue_depth. The name of a default query replaces that query."
                    ),
                ),
                (
                    "query",
                    models.TextField(help_text="PromQL. ${window} stands for the range of a rate."),
                ),
                (
                    "service",
                    models.ForeignKey(
                        blank=True,
                        help_text="The one service that the query is about. If empty, the labels of each series name its service.",
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="catalog.service",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "ranker queries",
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Suspect",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("rank", models.PositiveSmallIntegerField()),
                ("component", models.TextField()),
                ("score", models.FloatField()),
                ("reason", models.TextField()),
                ("stands_out", models.BooleanField(default=False)),
                (
                    "evidence",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="evidence.evidence",
                    ),
                ),
                (
                    "incident",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="suspects",
                        to="incidents.incident",
                    ),
                ),
            ],
            options={
                "ordering": ["rank"],
            },
        ),
        migrations.AddConstraint(
            model_name="agentrun",
            constraint=models.UniqueConstraint(
                fields=("incident", "incident_version"),
                name="agent_run_once_per_version",
                nulls_distinct=False,
            ),
        ),
        migrations.AddConstraint(
            model_name="hypothesis",
            constraint=models.UniqueConstraint(fields=("run", "number"), name="hypothesis_number"),
        ),
    ]
