import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("catalog", "0003_target_kinds_from_integrations"),
        ("connectors", "0001_initial"),
    ]

    operations = [
        migrations.RenameModel("Placement", "Replica"),
        migrations.AlterModelOptions(
            name="service",
            options={"ordering": ["name", "environment", "cluster", "namespace"]},
        ),
        migrations.RemoveConstraint(
            model_name="replica",
            name="placement_once_per_origin",
        ),
        migrations.AddField(
            model_name="host",
            name="found_by",
            field=models.ForeignKey(
                editable=False,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="connectors.connection",
            ),
        ),
        migrations.AddField(
            model_name="host",
            name="last_seen_at",
            field=models.DateTimeField(editable=False, null=True),
        ),
        migrations.AddField(
            model_name="host",
            name="origin",
            field=models.CharField(
                choices=[
                    ("declared", "Declared"),
                    ("discovered", "Discovered"),
                    ("target", "Named by a target"),
                ],
                db_default="declared",
                default="declared",
                editable=False,
            ),
        ),
        migrations.AddField(
            model_name="host",
            name="retired_at",
            field=models.DateTimeField(editable=False, null=True),
        ),
        migrations.AddField(
            model_name="replica",
            name="cluster",
            field=models.CharField(blank=True, db_default="", default="", max_length=253),
        ),
        migrations.AddField(
            model_name="replica",
            name="environment",
            field=models.CharField(blank=True, db_default="", default="", max_length=50),
        ),
        migrations.AddField(
            model_name="replica",
            name="instance",
            field=models.CharField(
                blank=True, help_text="Its `instance` label, such as kv3:9121.", max_length=253
            ),
        ),
        migrations.AddField(
            model_name="replica",
            name="job",
            field=models.CharField(
                blank=True, help_text="The job that scrapes it.", max_length=253
            ),
        ),
        migrations.AddField(
            model_name="replica",
            name="last_seen_at",
            field=models.DateTimeField(editable=False, null=True),
        ),
        migrations.AddField(
            model_name="replica",
            name="namespace",
            field=models.CharField(blank=True, db_default="", default="", max_length=253),
        ),
        migrations.AddField(
            model_name="replica",
            name="retired_at",
            field=models.DateTimeField(editable=False, null=True),
        ),
        migrations.AddField(
            model_name="service",
            name="cluster",
            field=models.CharField(blank=True, db_default="", default="", max_length=253),
        ),
        migrations.AddField(
            model_name="service",
            name="discovered",
            field=models.JSONField(db_default={}, default=dict, editable=False),
        ),
        migrations.AddField(
            model_name="service",
            name="environment",
            field=models.CharField(blank=True, db_default="", default="", max_length=50),
        ),
        migrations.AddField(
            model_name="service",
            name="found_by",
            field=models.ForeignKey(
                editable=False,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="connectors.connection",
            ),
        ),
        migrations.AddField(
            model_name="service",
            name="last_seen_at",
            field=models.DateTimeField(editable=False, null=True),
        ),
        migrations.AddField(
            model_name="service",
            name="namespace",
            field=models.CharField(blank=True, db_default="", default="", max_length=253),
        ),
        migrations.AddField(
            model_name="service",
            name="origin",
            field=models.CharField(
                choices=[
                    ("declared", "Declared"),
                    ("discovered", "Discovered"),
                    ("target", "Named by a target"),
                ],
                db_default="declared",
                default="declared",
                editable=False,
            ),
        ),
        migrations.AddField(
            model_name="service",
            name="retired_at",
            field=models.DateTimeField(editable=False, null=True),
        ),
        migrations.AddField(
            model_name="service",
            name="technology",
            field=models.CharField(
                blank=True,
                db_default="",
                default="",
                help_text="Such as redis or nginx.",
                max_length=50,
            ),
        ),
        migrations.AddField(
            model_name="target",
            name="catalog_host",
            field=models.ForeignKey(
                editable=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="targets",
                to="catalog.host",
            ),
        ),
        migrations.AddField(
            model_name="target",
            name="catalog_service",
            field=models.ForeignKey(
                editable=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="targets",
                to="catalog.service",
            ),
        ),
        migrations.AlterField(
            model_name="replica",
            name="found_by",
            field=models.ForeignKey(
                editable=False,
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="connectors.connection",
            ),
        ),
        migrations.AlterField(
            model_name="replica",
            name="host",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="replicas",
                to="catalog.host",
            ),
        ),
        migrations.AlterField(
            model_name="replica",
            name="service",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="replicas",
                to="catalog.service",
            ),
        ),
        migrations.AlterField(
            model_name="service",
            name="name",
            field=models.CharField(max_length=253),
        ),
        migrations.AddConstraint(
            model_name="replica",
            constraint=models.UniqueConstraint(
                fields=(
                    "service",
                    "host",
                    "instance",
                    "job",
                    "environment",
                    "cluster",
                    "namespace",
                    "found_by",
                ),
                name="replica_once_per_origin",
                nulls_distinct=False,
            ),
        ),
        migrations.AddConstraint(
            model_name="service",
            constraint=models.UniqueConstraint(
                fields=("name", "environment", "cluster", "namespace"),
                name="service_once_per_place",
            ),
        ),
    ]
