import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("alerts", "0001_initial"),
    ]

    operations = [
        migrations.RemoveConstraint(
            model_name="silence",
            name="silence_read_once",
        ),
        migrations.RemoveField(
            model_name="silence",
            name="read_from",
        ),
        migrations.AddField(
            model_name="silence",
            name="source",
            field=models.ForeignKey(
                blank=True,
                help_text="Empty for every source.",
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                to="alerts.source",
            ),
        ),
    ]
