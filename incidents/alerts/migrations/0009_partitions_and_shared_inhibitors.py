from django.contrib.postgres.fields import ArrayField
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("alerts", "0008_alert_rules")]

    operations = [
        migrations.CreateModel(
            name="InboxPartition",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("deliveries", ArrayField(models.BigIntegerField())),
            ],
        ),
        migrations.AddField("delivery", "fingerprints", models.BinaryField(null=True)),
        migrations.AddField(
            "incidenttriage",
            "covered",
            ArrayField(models.BigIntegerField(), db_default=[], default=list),
        ),
        # Triage finds the inhibitors anew.
        migrations.RunSQL(
            "DELETE FROM alerts_inhibitor; UPDATE alerts_inhibitrule SET indexed_as = ''",
            migrations.RunSQL.noop,
        ),
        migrations.RenameField("inhibitor", "reason", "alert_name"),
        migrations.AddField("inhibitor", "targets", models.TextField(db_default="")),
    ]
