import django.db.models.deletion
from django.db import migrations, models

# An inspection found its latest reading by the words that say who asked for it.
READ_ASKERS = """
UPDATE alerts_inspection SET last_reading_id = (
    SELECT max(id) FROM evidence_evidence
    WHERE incident_id IS NULL AND asked_by = 'inspection ' || alerts_inspection.name
)
"""


class Migration(migrations.Migration):
    dependencies = [
        ("alerts", "0006_forwarded_silences"),
        ("evidence", "0002_trace_shape"),
    ]

    operations = [
        migrations.AddField(
            model_name="inspection",
            name="last_reading",
            field=models.ForeignKey(
                db_constraint=False,
                editable=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="evidence.evidence",
            ),
        ),
        migrations.RunSQL(READ_ASKERS, migrations.RunSQL.noop),
    ]
