import django.db.models.deletion
from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def read_references(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """Diagnoses named their version as "runbook disk-full v2"."""
    versions = apps.get_model("runbooks", "RunbookVersion").objects
    ids = {
        f"runbook {name} v{number}": pk
        for pk, name, number in versions.values_list("pk", "runbook__name", "number")
    }
    match = apps.get_model("runbooks", "RunbookMatch")
    diagnoses = apps.get_model("investigation", "Diagnosis").objects
    named = diagnoses.filter(source="runbook", author__in=ids)
    rows = named.values_list("pk", "author")
    match.objects.bulk_create(
        (match(diagnosis_id=pk, version_id=ids[text]) for pk, text in rows), batch_size=5000
    )
    named.update(author="")

    # An investigation under way may still settle on what an earlier tier found.
    runs = apps.get_model("investigation", "AgentRun").objects
    for run in runs.filter(incident__status="investigating", briefing__has_key="findings"):
        for found in run.briefing["findings"]:
            found["runbook_version_id"] = ids.get(found["reference"])
            if found["source"] == "similar":
                found["past_incident_id"] = int(found["reference"].removeprefix("incident #"))
        run.save(update_fields=["briefing"])
    schema_editor.execute("SET CONSTRAINTS ALL IMMEDIATE")


class Migration(migrations.Migration):
    dependencies = [
        ("investigation", "0005_origin_as_keys"),
        ("runbooks", "0002_who_decided_last"),
    ]

    operations = [
        migrations.CreateModel(
            name="RunbookMatch",
            fields=[
                (
                    "diagnosis",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="runbook_match",
                        serialize=False,
                        to="investigation.diagnosis",
                    ),
                ),
                (
                    "version",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="matches",
                        to="runbooks.runbookversion",
                    ),
                ),
            ],
            options={"verbose_name_plural": "runbook matches"},
        ),
        migrations.RunPython(read_references, migrations.RunPython.noop),
    ]
