from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("alerts", "0005_source_rate_limit"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="alert",
            index=models.Index(
                fields=["service", "name", "status", "severity"], name="alert_by_kind"
            ),
        ),
    ]
