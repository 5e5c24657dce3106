import json
from typing import Any

from django.db import migrations, models

from incidents.catalog.environments import canonical, environment_of

# The few labels that could name an environment, so that alerts fall into few kinds.
TELLING = """(SELECT coalesce(jsonb_object_agg(key, value), '{}') FROM jsonb_each(labels)
    WHERE key ~* '(env|environment|environment.name|stage)$|^(pre)?prod|^(staging|stg|dev|qa|uat)')"""


def fill_in(apps: Any, schema_editor: Any) -> None:
    sources = apps.get_model("alerts", "Source")._base_manager.values_list("pk", "environment")
    defaults = {pk: canonical(environment) for pk, environment in sources}
    with schema_editor.connection.cursor() as cursor:
        cursor.execute(f"SELECT DISTINCT source_id, {TELLING}::text FROM alerts_alert")
        kinds = [
            {"source": pk, "telling": labels, "name": environment_of(labels) or defaults[pk]}
            for pk, text in cursor.fetchall()
            for labels in [json.loads(text)]
        ]
        cursor.execute(
            f"""UPDATE alerts_alert SET environment = kind.name
            FROM jsonb_to_recordset(%s::jsonb) AS kind(source bigint, telling jsonb, name text)
            WHERE kind.name <> 'production' AND source_id = kind.source
                AND kind.telling = {TELLING}""",
            [json.dumps(kinds)],
        )
        cursor.execute(
            """UPDATE incidents_incident SET environment = found.name FROM (
                SELECT incident_id, CASE WHEN bool_or(environment = 'production')
                    THEN 'production' ELSE min(environment) END AS name
                FROM alerts_alert GROUP BY incident_id) found
            WHERE id = found.incident_id"""
        )
        for table in ("investigation_diagnosis", "learning_corpusentry"):
            cursor.execute(
                f"""UPDATE {table} SET environment = incident.environment
                FROM incidents_incident incident WHERE incident.id = incident_id"""
            )
    # Triage finds the inhibitors anew, each within its own environment.
    apps.get_model("alerts", "Inhibitor").objects.all().delete()
    apps.get_model("alerts", "InhibitRule").objects.update(indexed_as="")


class Migration(migrations.Migration):
    dependencies = [
        ("alerts", "0001_initial"),
        ("incidents", "0002_environments"),
        ("investigation", "0002_environments"),
        ("learning", "0002_environments"),
    ]

    operations = [
        # Most alerts are production's, and a default fills those in without writing a row.
        migrations.AddField(
            model_name="alert",
            name="environment",
            field=models.CharField(db_default="production", max_length=50),
        ),
        migrations.AlterField(
            model_name="alert",
            name="environment",
            field=models.CharField(blank=True, db_default="", default="", max_length=50),
        ),
        migrations.AlterField(
            model_name="source",
            name="environment",
            field=models.CharField(
                default="production",
                help_text="That of the alerts whose labels name none. Nothing crosses environments.",
                max_length=50,
            ),
        ),
        migrations.RunPython(fill_in, migrations.RunPython.noop),
    ]
