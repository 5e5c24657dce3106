import datetime
import uuid

import django.core.serializers.json
import django.core.validators
import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("catalog", "0001_initial"),
        ("evidence", "0001_initial"),
        ("incidents", "0001_initial"),
        ("investigation", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="AllowedRunbook",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=200, unique=True, verbose_name="runbook")),
                (
                    "targets",
                    models.JSONField(
                        blank=True,
                        default=list,
                        help_text='Names of targets, as ["cart"]. Empty means any.',
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="FreezeWindow",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100, unique=True)),
                ("starts_at", models.DateTimeField()),
                ("ends_at", models.DateTimeField()),
                (
                    "repeat",
                    models.CharField(
                        choices=[("never", "Never"), ("daily", "Daily"), ("weekly", "Weekly")],
                        default="never",
                    ),
                ),
                (
                    "time_zone",
                    models.CharField(default="UTC", help_text="Repeats keep to this zone's clock."),
                ),
                (
                    "environment",
                    models.CharField(blank=True, help_text="Empty means all.", max_length=50),
                ),
                (
                    "allows_approved",
                    models.BooleanField(
                        default=False,
                        help_text="Otherwise no action runs at all.",
                        verbose_name="allows approved fixes",
                    ),
                ),
            ],
            options={
                "ordering": ["starts_at"],
            },
        ),
        migrations.CreateModel(
            name="Pause",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField()),
                ("by", models.CharField()),
                ("reason", models.TextField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name="PolicySettings",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "shadow_mode",
                    models.BooleanField(
                        default=False,
                        help_text="Plan, record what would have been done, and change nothing.",
                    ),
                ),
                (
                    "low_auto_from",
                    models.FloatField(
                        blank=True,
                        default=0.85,
                        help_text="A confidence from 0 to 1. Empty means never.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1),
                        ],
                        verbose_name="low risk: unattended from",
                    ),
                ),
                (
                    "low_approval_from",
                    models.FloatField(
                        blank=True,
                        default=0.8,
                        help_text="A confidence from 0 to 1. Empty means never.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1),
                        ],
                        verbose_name="low risk: with approval from",
                    ),
                ),
                (
                    "medium_auto_from",
                    models.FloatField(
                        blank=True,
                        default=0.9,
                        help_text="A confidence from 0 to 1. Empty means never.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1),
                        ],
                        verbose_name="medium risk: unattended from",
                    ),
                ),
                (
                    "medium_approval_from",
                    models.FloatField(
                        blank=True,
                        default=0.8,
                        help_text="A confidence from 0 to 1. Empty means never.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1),
                        ],
                        verbose_name="medium risk: with approval from",
                    ),
                ),
                (
                    "high_auto_from",
                    models.FloatField(
                        blank=True,
                        default=None,
                        help_text="A confidence from 0 to 1. Empty means never.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1),
                        ],
                        verbose_name="high risk: unattended from",
                    ),
                ),
                (
                    "high_approval_from",
                    models.FloatField(
                        blank=True,
                        default=0.8,
                        help_text="A confidence from 0 to 1. Empty means never.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1),
                        ],
                        verbose_name="high risk: with approval from",
                    ),
                ),
                ("two_people_for_high_risk", models.BooleanField(default=False)),
                (
                    "approval_timeout",
                    models.DurationField(
                        default=datetime.timedelta(seconds=900),
                        help_text="After this the next level is paged; after as long again the fix is denied.",
                        validators=[
                            django.core.validators.MinValueValidator(datetime.timedelta(seconds=1))
                        ],
                    ),
                ),
                (
                    "max_unattended_blast_radius",
                    models.PositiveIntegerField(
                        default=10,
                        help_text="A plan that touches more pods, processes or statements asks first.",
                    ),
                ),
                (
                    "max_blast_radius",
                    models.PositiveIntegerField(
                        default=100, help_text="A plan that touches more is left to a person."
                    ),
                ),
                (
                    "max_actions_per_hour",
                    models.PositiveIntegerField(
                        default=20, help_text="For the whole site. Past it, every plan asks first."
                    ),
                ),
                (
                    "cooldown",
                    models.DurationField(
                        default=datetime.timedelta(seconds=300),
                        help_text="For this long after an action, a plan on its target asks first.",
                        validators=[
                            django.core.validators.MinValueValidator(datetime.timedelta(0))
                        ],
                    ),
                ),
                (
                    "breaker_failures",
                    models.PositiveSmallIntegerField(
                        default=3,
                        help_text="This many failed fixes within the window stop all actions on a component.",
                        validators=[django.core.validators.MinValueValidator(1)],
                    ),
                ),
                (
                    "breaker_window",
                    models.DurationField(
                        default=datetime.timedelta(seconds=3600),
                        help_text="How long a failed fix counts.",
                        validators=[
                            django.core.validators.MinValueValidator(datetime.timedelta(seconds=1))
                        ],
                    ),
                ),
                (
                    "repeat_fixes",
                    models.PositiveSmallIntegerField(
                        default=5,
                        help_text="A runbook that fixes one component this often within the window is flagged. 0 means never.",
                    ),
                ),
                (
                    "repeat_window",
                    models.DurationField(
                        default=datetime.timedelta(days=1),
                        help_text="How long a fix counts as a repeat.",
                        validators=[
                            django.core.validators.MinValueValidator(datetime.timedelta(seconds=1))
                        ],
                    ),
                ),
                (
                    "gate_time_limit",
                    models.DurationField(
                        default=datetime.timedelta(seconds=600),
                        help_text="How long the gates have to pass after a fix.",
                        validators=[
                            django.core.validators.MinValueValidator(datetime.timedelta(seconds=1))
                        ],
                    ),
                ),
                (
                    "crash_soak",
                    models.DurationField(
                        default=datetime.timedelta(seconds=300),
                        help_text="The least soak after a crash or an out-of-memory kill.",
                        validators=[
                            django.core.validators.MinValueValidator(datetime.timedelta(0))
                        ],
                    ),
                ),
                (
                    "baseline_tolerance",
                    models.FloatField(
                        default=0.5,
                        help_text="How far a metric may stay from its baseline (0) towards its threshold (1).",
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1),
                        ],
                    ),
                ),
            ],
            options={
                "verbose_name": "policy settings",
                "verbose_name_plural": "policy settings",
            },
        ),
        migrations.CreateModel(
            name="Plan",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("created_at", models.DateTimeField()),
                ("incident_version", models.PositiveIntegerField()),
                ("facts_version", models.PositiveIntegerField()),
                ("proposal", models.JSONField()),
                ("runbook", models.CharField(blank=True, db_index=True)),
                ("runbook_version", models.PositiveIntegerField(null=True)),
                ("summary", models.TextField()),
                (
                    "risk",
                    models.CharField(
                        choices=[("low", "Low"), ("medium", "Medium"), ("high", "High")],
                        default="low",
                    ),
                ),
                (
                    "required_role",
                    models.CharField(
                        choices=[
                            ("viewer", "Viewer"),
                            ("responder", "Responder"),
                            ("approver", "Approver"),
                            ("admin", "Admin"),
                        ],
                        default="approver",
                    ),
                ),
                ("blast_radius", models.PositiveIntegerField(default=0)),
                ("checks", models.JSONField(default=list)),
                ("soak", models.DurationField()),
                (
                    "diagnosis",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="plans",
                        to="investigation.diagnosis",
                    ),
                ),
                (
                    "incident",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="plans",
                        to="incidents.incident",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
                "get_latest_by": "id",
            },
        ),
        migrations.CreateModel(
            name="Execution",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("running", "Running"),
                            ("verifying", "Verifying"),
                            ("undoing", "Undoing"),
                            ("verified", "Verified"),
                            ("not_started", "Not started"),
                            ("outdated", "Not started: the target changed"),
                            ("failed", "Failed, and changed nothing"),
                            ("undone", "Failed, and undone"),
                            ("rolled_back", "Failed, and its rollback ran"),
                            ("held", "Not verified; changes stay in place"),
                            ("stopped", "Stopped"),
                            ("uncertain", "Outcome unknown; the target stays reserved"),
                        ]
                    ),
                ),
                ("incident_version", models.PositiveIntegerField()),
                ("unattended", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField()),
                ("fixed_at", models.DateTimeField(null=True)),
                ("soak_until", models.DateTimeField(null=True)),
                ("settled_at", models.DateTimeField(null=True)),
                (
                    "failed_gate",
                    models.PositiveSmallIntegerField(
                        choices=[
                            (1, "Command succeeded"),
                            (2, "Service healthy"),
                            (3, "Metric recovered"),
                            (4, "Back near the baseline"),
                            (5, "No new harm"),
                        ],
                        null=True,
                    ),
                ),
                ("reason", models.TextField(blank=True)),
                (
                    "plan",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="execution",
                        to="remediation.plan",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Decision",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField()),
                (
                    "stage",
                    models.CharField(
                        choices=[("planning", "When planning"), ("acting", "Just before acting")]
                    ),
                ),
                (
                    "mode",
                    models.CharField(
                        choices=[
                            ("auto", "Runs unattended"),
                            ("approval", "Needs approval"),
                            ("manual", "Left to a person"),
                        ]
                    ),
                ),
                ("shadow", models.BooleanField(default=False)),
                ("reasons", models.JSONField(default=list)),
                (
                    "plan",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="decisions",
                        to="remediation.plan",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="ApprovalRequest",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("plan_digest", models.CharField()),
                ("people_needed", models.PositiveSmallIntegerField(default=1)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("approved", "Approved"),
                            ("denied", "Denied"),
                            ("expired", "Expired"),
                            ("void", "Withdrawn"),
                        ],
                        default="pending",
                    ),
                ),
                ("page_at", models.DateTimeField(null=True)),
                ("expires_at", models.DateTimeField()),
                ("decided_at", models.DateTimeField(null=True)),
                ("decided_by", models.CharField(blank=True)),
                ("reason", models.TextField(blank=True)),
                (
                    "plan",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="request",
                        to="remediation.plan",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Reservation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "execution",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="reservations",
                        to="remediation.execution",
                    ),
                ),
                (
                    "target",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="catalog.target",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="RunbookFlag",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("runbook", models.CharField(db_index=True)),
                ("reason", models.TextField()),
                ("at", models.DateTimeField()),
                ("cleared_at", models.DateTimeField(null=True)),
                ("cleared_by", models.CharField(blank=True)),
                (
                    "incident",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="incidents.incident",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Step",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("position", models.PositiveSmallIntegerField()),
                ("key", models.UUIDField(default=uuid.uuid4, editable=False)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("action", "Action"),
                            ("condition", "Condition"),
                            ("human", "Task for a person"),
                        ],
                        default="action",
                    ),
                ),
                ("rollback", models.BooleanField(default=False)),
                ("needs", models.JSONField(default=list)),
                ("condition", models.PositiveSmallIntegerField(null=True)),
                ("if_holds", models.BooleanField(default=True)),
                ("depth", models.PositiveSmallIntegerField(default=0)),
                ("action", models.CharField()),
                ("args", models.JSONField(default=dict)),
                ("target_name", models.CharField()),
                ("registration", models.CharField()),
                ("component", models.TextField()),
                (
                    "risk",
                    models.CharField(
                        choices=[("low", "Low"), ("medium", "Medium"), ("high", "High")]
                    ),
                ),
                (
                    "approved",
                    models.JSONField(encoder=django.core.serializers.json.DjangoJSONEncoder),
                ),
                ("change", models.TextField()),
                ("undo", models.TextField(blank=True)),
                ("holds", models.BooleanField(default=False)),
                ("items", models.JSONField(default=list)),
                ("warnings", models.JSONField(default=list)),
                ("checks", models.JSONField(default=list)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("planned", "Not started"),
                            ("started", "Running"),
                            ("waiting", "Waiting for a person"),
                            ("skipped", "Not needed"),
                            ("done", "Done"),
                            ("failed", "Failed, and changed nothing"),
                            ("unknown", "Outcome unknown"),
                            ("undoing", "Being undone"),
                            ("undone", "Undone"),
                            ("undo_failed", "Could not be undone"),
                            ("undo_unknown", "Outcome of the undo unknown"),
                        ],
                        default="planned",
                    ),
                ),
                ("started_at", models.DateTimeField(db_index=True, null=True)),
                ("due_at", models.DateTimeField(null=True)),
                ("answered_by", models.CharField(blank=True)),
                ("finished_at", models.DateTimeField(null=True)),
                (
                    "before",
                    models.JSONField(
                        encoder=django.core.serializers.json.DjangoJSONEncoder, null=True
                    ),
                ),
                (
                    "after",
                    models.JSONField(
                        default=dict, encoder=django.core.serializers.json.DjangoJSONEncoder
                    ),
                ),
                ("result", models.TextField(blank=True)),
                ("undo_result", models.TextField(blank=True)),
                (
                    "plan",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="steps",
                        to="remediation.plan",
                    ),
                ),
                (
                    "target",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="catalog.target",
                    ),
                ),
            ],
            options={
                "ordering": ["plan_id", "position"],
            },
        ),
        migrations.CreateModel(
            name="Strike",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("component", models.TextField()),
                ("at", models.DateTimeField(db_index=True)),
                (
                    "execution",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="remediation.execution",
                    ),
                ),
            ],
            options={
                "verbose_name": "breaker strike",
            },
        ),
        migrations.CreateModel(
            name="Approval",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField()),
                ("name", models.CharField()),
                (
                    "user",
                    models.ForeignKey(
                        db_constraint=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "request",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="approvals",
                        to="remediation.approvalrequest",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
                "constraints": [
                    models.UniqueConstraint(fields=("request", "user"), name="one_yes_each")
                ],
            },
        ),
        migrations.CreateModel(
            name="GateResult",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "gate",
                    models.PositiveSmallIntegerField(
                        choices=[
                            (1, "Command succeeded"),
                            (2, "Service healthy"),
                            (3, "Metric recovered"),
                            (4, "Back near the baseline"),
                            (5, "No new harm"),
                        ]
                    ),
                ),
                ("at", models.DateTimeField()),
                (
                    "verdict",
                    models.CharField(
                        choices=[
                            ("passed", "Passed"),
                            ("failed", "Failed"),
                            ("unknown", "Unknown"),
                            ("skipped", "Does not apply"),
                        ]
                    ),
                ),
                ("explanation", models.TextField()),
                ("checks", models.ManyToManyField(related_name="+", to="evidence.checkresult")),
                (
                    "execution",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="gates",
                        to="remediation.execution",
                    ),
                ),
            ],
            options={
                "ordering": ["execution_id", "gate"],
                "constraints": [
                    models.UniqueConstraint(fields=("execution", "gate"), name="gate_once")
                ],
            },
        ),
        migrations.AddConstraint(
            model_name="plan",
            constraint=models.UniqueConstraint(
                fields=("incident", "incident_version"), name="plan_once_per_incident_version"
            ),
        ),
        migrations.AddConstraint(
            model_name="step",
            constraint=models.UniqueConstraint(fields=("plan", "position"), name="step_in_order"),
        ),
    ]
