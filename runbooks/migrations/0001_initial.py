import django.db.models.deletion
import django_fsm
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("incidents", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Runbook",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.SlugField(max_length=100, unique=True)),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="RunbookVersion",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.PositiveIntegerField()),
                ("body", models.JSONField()),
                (
                    "status",
                    django_fsm.FSMField(
                        choices=[
                            ("draft", "Waiting for review"),
                            ("changes_requested", "Changes requested"),
                            ("rejected", "Rejected"),
                            ("replaced", "Replaced"),
                            ("active", "Active"),
                            ("retired", "Retired"),
                        ],
                        default="draft",
                        max_length=50,
                        protected=True,
                    ),
                ),
                (
                    "origin",
                    models.CharField(
                        choices=[
                            ("library", "Starter library"),
                            ("file", "YAML file"),
                            ("editor", "Editor"),
                            ("incident", "Incident"),
                            ("document", "Prose document"),
                        ],
                        default="file",
                    ),
                ),
                ("author", models.CharField()),
                ("author_user_id", models.BigIntegerField(null=True)),
                ("note", models.TextField(blank=True)),
                ("document", models.TextField(blank=True)),
                ("created_at", models.DateTimeField()),
                ("reviewed_by", models.CharField(blank=True)),
                ("reviewed_at", models.DateTimeField(null=True)),
                ("review_note", models.TextField(blank=True)),
                (
                    "runbook",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="versions",
                        to="runbooks.runbook",
                    ),
                ),
                (
                    "source_incident",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="runbook_drafts",
                        to="incidents.incident",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("runbook", "number"), name="runbook_version_once"
                    ),
                    models.UniqueConstraint(
                        condition=models.Q(("status", "active")),
                        fields=("runbook",),
                        name="runbook_one_active_version",
                    ),
                ],
            },
            bases=(django_fsm.FSMModelMixin, models.Model),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="runbookversion",
            trigger=pgtrigger.compiler.Trigger(
                name="immutable",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    condition='WHEN (OLD."runbook_id" IS DISTINCT FROM (NEW."runbook_id") OR OLD."body" IS DISTINCT FROM (NEW."body") OR OLD."number" IS DISTINCT FROM (NEW."number") OR OLD."author" IS DISTINCT FROM (NEW."author") OR OLD."author_user_id" IS DISTINCT FROM (NEW."author_user_id"))',
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update rows from % table', TG_TABLE_NAME;",
                    hash="a79372b8f0f0a8bef9cf2849c6e5895d27afe7ea",
                    operation="UPDATE",
                    pgid="pgtrigger_immutable_9f59a",
                    table="runbooks_runbookversion",
                    when="BEFORE",
                ),
            ),
        ),
    ]
