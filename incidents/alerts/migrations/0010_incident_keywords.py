import django.db.models.deletion
from django.db import migrations, models

READ_ALERTS = r"""
INSERT INTO alerts_incidentkeywords (incident_id, text)
SELECT incident.id, left(lower(string_agg(word, E'\n')), 400000) FROM (
    SELECT incident_id, unnest(ARRAY[name, service, host, node]) FROM alerts_alert
    UNION SELECT merged_into_id, unnest(ARRAY[title, service, host]) FROM incidents_incident
    WHERE merged_into_id IS NOT NULL
) words (incident_id, word) JOIN incidents_incident incident ON incident.id = words.incident_id
WHERE word <> '' GROUP BY incident.id;
SET CONSTRAINTS ALL IMMEDIATE;
"""


class Migration(migrations.Migration):
    dependencies = [("alerts", "0009_partitions_and_shared_inhibitors")]

    operations = [
        migrations.CreateModel(
            name="IncidentKeywords",
            fields=[
                (
                    "incident",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="keywords",
                        serialize=False,
                        to="incidents.incident",
                    ),
                ),
                ("text", models.TextField()),
            ],
            options={"verbose_name_plural": "incident keywords"},
        ),
        migrations.RunSQL(READ_ALERTS, migrations.RunSQL.noop),
    ]
