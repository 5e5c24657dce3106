import django.core.serializers.json
import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("incidents", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Evidence",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField()),
                ("probe", models.CharField()),
                (
                    "args",
                    models.JSONField(
                        default=dict, encoder=django.core.serializers.json.DjangoJSONEncoder
                    ),
                ),
                ("signal", models.CharField()),
                ("component", models.TextField(blank=True)),
                ("target", models.CharField(blank=True)),
                ("asked_by", models.CharField()),
                ("query", models.TextField(blank=True)),
                ("summary", models.TextField(blank=True)),
                (
                    "values",
                    models.JSONField(
                        default=dict, encoder=django.core.serializers.json.DjangoJSONEncoder
                    ),
                ),
                (
                    "shape",
                    models.CharField(
                        choices=[("chart", "Chart"), ("table", "Table"), ("log", "Log")],
                        default="table",
                    ),
                ),
                (
                    "data",
                    models.JSONField(
                        default=dict, encoder=django.core.serializers.json.DjangoJSONEncoder
                    ),
                ),
                ("error", models.TextField(blank=True)),
                (
                    "incident",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="evidence",
                        to="incidents.incident",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "evidence",
            },
        ),
        migrations.CreateModel(
            name="CheckResult",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("definition", models.JSONField()),
                (
                    "outcome",
                    models.CharField(
                        choices=[("holds", "Holds"), ("fails", "Fails"), ("unknown", "Unknown")]
                    ),
                ),
                ("explanation", models.TextField()),
                ("pinned_by", models.CharField(blank=True)),
                (
                    "evidence",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="checks",
                        to="evidence.evidence",
                    ),
                ),
            ],
        ),
    ]
