from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("connectors", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="connection",
            name="secrets_digest",
            field=models.CharField(blank=True, editable=False),
        ),
    ]
