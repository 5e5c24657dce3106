from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("alerts", "0002_remove_silence_silence_read_once_and_more"),
    ]

    operations = [
        migrations.AddField(
            model_name="incidenttriage",
            name="flapping",
            field=models.BooleanField(default=False),
        ),
    ]
