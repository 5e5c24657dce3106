from datetime import timedelta

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("incidents", "0003_ring_once")]

    operations = [
        migrations.RenameField("incident", "pullbacks", "relapses"),
        migrations.AlterField(
            "lifecyclesettings",
            "pullback_window",
            models.DurationField(
                "relapse window",
                default=timedelta(hours=1),
                help_text="A relapse within this time reopens the incident.",
            ),
        ),
        migrations.AlterField(
            "lifecyclesettings",
            "max_pullbacks",
            models.PositiveSmallIntegerField(
                "max relapses", default=3, help_text="The relapse after this many escalates."
            ),
        ),
    ]
