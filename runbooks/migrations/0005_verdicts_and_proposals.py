import django.db.models.deletion
from django.db import migrations, models

# 0.1.0 kept only the last change of a version's status. The audit log still has its verdict.
READ_VERDICTS = """
UPDATE runbooks_runbookversion
SET status_by = reviewed_by, status_at = reviewed_at, status_note = review_note;
UPDATE runbooks_runbookversion SET reviewed_by = '', reviewed_at = NULL, review_note = ''
WHERE status IN ('retired', 'replaced');
UPDATE runbooks_runbookversion version
SET reviewed_by = verdict.actor, reviewed_at = verdict.at,
    review_note = coalesce(substring(verdict.summary FROM ': (.*)$'), '')
FROM (
    SELECT DISTINCT ON (object_id) object_id, actor, at, summary FROM core_auditentry
    WHERE object_type = 'runbooks.runbookversion'
        AND event IN ('runbook_approved', 'runbook_changes_requested')
    ORDER BY object_id, id DESC
) verdict
WHERE verdict.object_id = version.id::text AND (
    version.status IN ('retired', 'replaced') OR version.status = 'active' AND EXISTS (
        SELECT FROM core_auditentry WHERE object_type = 'runbooks.runbookversion'
            AND object_id = verdict.object_id AND event = 'runbook_restored'));
"""
READ_PROPOSALS = """
INSERT INTO runbooks_runbookproposal (diagnosis_id, version_id)
SELECT diagnosis.id, version.id FROM investigation_diagnosis diagnosis
JOIN runbooks_runbook runbook ON runbook.name = diagnosis.proposal ->> 'runbook'
JOIN runbooks_runbookversion version ON version.runbook_id = runbook.id
    AND version.number::text = diagnosis.proposal ->> 'runbook_version';
"""


class Migration(migrations.Migration):
    dependencies = [
        ("investigation", "0005_origin_as_keys"),
        ("runbooks", "0004_plans_and_flags"),
    ]

    operations = [
        migrations.AlterField("runbook", "name", models.CharField(max_length=200, unique=True)),
        migrations.AddField(
            "runbookversion",
            "edited_from",
            models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="edits",
                to="runbooks.runbookversion",
            ),
        ),
        migrations.AddField(
            "runbookversion", "status_by", models.CharField(blank=True, db_default="", default="")
        ),
        migrations.AddField("runbookversion", "status_at", models.DateTimeField(null=True)),
        migrations.AddField(
            "runbookversion", "status_note", models.TextField(blank=True, db_default="", default="")
        ),
        migrations.CreateModel(
            name="RunbookProposal",
            fields=[
                (
                    "diagnosis",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="runbook_proposal",
                        serialize=False,
                        to="investigation.diagnosis",
                    ),
                ),
                (
                    "version",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="proposals",
                        to="runbooks.runbookversion",
                    ),
                ),
            ],
        ),
        migrations.RunSQL(
            READ_VERDICTS + READ_PROPOSALS + "SET CONSTRAINTS ALL IMMEDIATE;",
            migrations.RunSQL.noop,
        ),
    ]
