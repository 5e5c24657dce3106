import django.db.models.deletion
from django.db import migrations, models

# Plans and flags named their runbook. Its row has been kept, since no runbook is ever deleted.
READ_NAMES = """
INSERT INTO runbooks_runbookplan (plan_id, version_id)
SELECT plan.id, version.id FROM remediation_plan plan
JOIN runbooks_runbook runbook ON runbook.name = plan.runbook
JOIN runbooks_runbookversion version
    ON version.runbook_id = runbook.id AND version.number = plan.runbook_version;
INSERT INTO runbooks_runbookflag (id, runbook_id, reason, at, incident_id, cleared_at, cleared_by)
SELECT flag.id, runbook.id, reason, at, incident_id, cleared_at, cleared_by
FROM remediation_runbookflag flag JOIN runbooks_runbook runbook ON runbook.name = flag.runbook;
SELECT setval(pg_get_serial_sequence('runbooks_runbookflag', 'id'), max(id))
FROM runbooks_runbookflag;
SET CONSTRAINTS ALL IMMEDIATE;
"""


class Migration(migrations.Migration):
    dependencies = [
        ("incidents", "0004_relapses"),
        ("remediation", "0003_watch_for_harm"),
        ("runbooks", "0003_runbook_match"),
    ]

    run_before = [("remediation", "0004_runbook_names_go")]

    operations = [
        migrations.CreateModel(
            name="RunbookFlag",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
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
                (
                    "runbook",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="flags",
                        to="runbooks.runbook",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="RunbookPlan",
            fields=[
                (
                    "plan",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="runbook_plan",
                        serialize=False,
                        to="remediation.plan",
                    ),
                ),
                (
                    "version",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="plans",
                        to="runbooks.runbookversion",
                    ),
                ),
            ],
        ),
        migrations.RunSQL(READ_NAMES, migrations.RunSQL.noop),
    ]
