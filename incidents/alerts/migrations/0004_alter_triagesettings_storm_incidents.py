from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("alerts", "0003_incidenttriage_flapping"),
    ]

    operations = [
        migrations.AlterField(
            model_name="triagesettings",
            name="storm_incidents",
            field=models.PositiveIntegerField(
                default=200,
                help_text="Once a source has opened this many incidents within the correlation window, its further unrelated alerts share one.",
            ),
        ),
    ]
