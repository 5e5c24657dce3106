import datetime

import django.db.models.deletion
import django_fsm
from django.conf import settings
from django.db import migrations, models

import incidents.models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("catalog", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="LifecycleSettings",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "diagnosis_deadline",
                    models.DurationField(
                        default=datetime.timedelta(seconds=900),
                        help_text="From detection until a person is paged, unless a fix is under way or proposed.",
                    ),
                ),
                (
                    "remediation_deadline",
                    models.DurationField(default=datetime.timedelta(seconds=1200)),
                ),
                (
                    "verification_deadline",
                    models.DurationField(default=datetime.timedelta(seconds=1800)),
                ),
                (
                    "pullback_window",
                    models.DurationField(
                        default=datetime.timedelta(seconds=3600),
                        help_text="A relapse within this time reopens the incident.",
                    ),
                ),
                (
                    "max_pullbacks",
                    models.PositiveSmallIntegerField(
                        default=3, help_text="The relapse after this many escalates."
                    ),
                ),
            ],
            options={
                "verbose_name": "lifecycle settings",
                "verbose_name_plural": "lifecycle settings",
            },
        ),
        migrations.CreateModel(
            name="Incident",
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
                ("title", models.TextField()),
                ("description", models.TextField(blank=True)),
                (
                    "origin",
                    models.CharField(
                        choices=[
                            ("alert", "Alert"),
                            ("manual", "Manual"),
                            ("inspection", "Inspection"),
                            ("import", "Import"),
                        ],
                        default="alert",
                    ),
                ),
                ("external_id", models.TextField(blank=True)),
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
                ("impact", models.FloatField(default=0)),
                ("context", models.JSONField(blank=True, default=dict)),
                ("tier", models.PositiveSmallIntegerField(blank=True, null=True)),
                (
                    "status",
                    incidents.models.StatusField(
                        choices=[
                            ("detected", "Detected"),
                            ("triaging", "Triaging"),
                            ("investigating", "Investigating"),
                            ("rca_ready", "Cause found"),
                            ("remediating", "Remediating"),
                            ("verifying", "Verifying"),
                            ("escalated", "Escalated"),
                            ("resolved", "Resolved"),
                        ],
                        default="detected",
                        max_length=50,
                        protected=True,
                    ),
                ),
                ("status_since", models.DateTimeField()),
                (
                    "last_event",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("preprocess_start", "Triage started"),
                            ("preprocess_done", "Investigation started"),
                            ("rca_confirmed", "Cause confirmed"),
                            ("rca_insufficient", "No cause could be confirmed"),
                            ("new_alert_merged", "A new alert restarted the investigation"),
                            ("autonomy_auto", "Policy allowed the fix"),
                            ("autonomy_approval", "Fix approved"),
                            ("autonomy_denied", "Fix denied"),
                            ("autonomy_handoff", "Handed to a person"),
                            ("execution_done", "Fix carried out"),
                            ("execution_failed", "Fix failed"),
                            ("verify_passed", "Fix verified"),
                            ("verify_failed", "Fix not verified"),
                            ("pullback_exhausted", "It keeps coming back"),
                            ("human_resolved", "Resolved by a person"),
                            ("timed_out", "Ran out of time"),
                            ("human_took_over", "Taken over"),
                            ("alerts_cleared", "Alerts cleared without a fix"),
                            ("merged_away", "Merged into another incident"),
                            ("rca_rejected", "Cause rejected"),
                            ("plan_outdated", "The target changed, so the plan is made again"),
                            ("human_retried", "Investigation asked for again"),
                            ("human_diagnosed", "Cause named by a person"),
                            ("human_fixed", "Fixed by a person, to be verified"),
                            ("human_reopened", "Reopened"),
                        ],
                    ),
                ),
                ("status_reason", models.TextField(blank=True)),
                ("version", models.PositiveIntegerField(default=0)),
                ("deadline_at", models.DateTimeField(blank=True, null=True)),
                ("pullbacks", models.PositiveSmallIntegerField(default=0)),
                ("needs_person", models.BooleanField(default=False)),
                ("acknowledged_at", models.DateTimeField(blank=True, null=True)),
                ("acknowledged_by", models.CharField(blank=True)),
                ("created_at", models.DateTimeField()),
                ("resolved_at", models.DateTimeField(blank=True, null=True)),
                (
                    "affected_teams",
                    models.ManyToManyField(blank=True, related_name="+", to="catalog.team"),
                ),
                (
                    "held_by",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "merged_into",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="absorbed",
                        to="incidents.incident",
                    ),
                ),
                (
                    "previous",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="recurrences",
                        to="incidents.incident",
                    ),
                ),
                (
                    "team",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="catalog.team",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["status", "-id"], name="incident_by_status"),
                    models.Index(fields=["created_at"], name="incident_by_start"),
                ],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("external_id", ""), _negated=True),
                        fields=("external_id",),
                        name="incident_imported_once",
                    )
                ],
            },
            bases=(django_fsm.FSMModelMixin, models.Model),
        ),
    ]
