import django.db.models.deletion
from django.db import migrations, models

# Until now a citation was only text, in a diagnosis's reasons or with a hypothesis.
LINK_CITATIONS = """
INSERT INTO learning_citation (incident_id, document_id, position)
SELECT said.incident_id, document.id,
       coalesce(substring(split_part(said.text, document.name || '#', 2) FROM '^[0-9]{1,6}'), '1')::int
FROM (
    SELECT incident_id, jsonb_array_elements_text(reasons) AS text FROM investigation_diagnosis
    WHERE tier = 3 AND strpos(reasons::text, '#') > 0
  UNION ALL
    SELECT run.incident_id, '(' || jsonb_array_elements_text(hypothesis.citations)
    FROM investigation_hypothesis hypothesis
    JOIN investigation_agentrun run ON run.id = hypothesis.run_id
) said
JOIN learning_knowledgedocument document ON strpos(said.text, '(' || document.name || '#') > 0
ON CONFLICT DO NOTHING
"""


class Migration(migrations.Migration):
    dependencies = [
        ("incidents", "0005_assignee_and_snooze"),
        ("learning", "0004_entry_look"),
        ("investigation", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="ReportDraft",
            fields=[
                (
                    "incident",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="report_draft",
                        serialize=False,
                        to="incidents.incident",
                    ),
                ),
                ("created_at", models.DateTimeField()),
                ("sections", models.JSONField()),
                ("basis", models.CharField()),
                ("error", models.TextField(blank=True)),
            ],
        ),
        migrations.AddField(
            model_name="knowledgedocument",
            name="text",
            field=models.TextField(blank=True, db_default="", editable=False),
        ),
        migrations.CreateModel(
            name="Citation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("position", models.PositiveIntegerField()),
                (
                    "document",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="citations",
                        to="learning.knowledgedocument",
                    ),
                ),
                (
                    "incident",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="citations",
                        to="incidents.incident",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("incident", "document"), name="cited_once")
                ],
            },
        ),
        migrations.RunSQL(LINK_CITATIONS, migrations.RunSQL.noop),
    ]
