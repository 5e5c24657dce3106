from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("investigation", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="diagnosis",
            name="environment",
            field=models.CharField(blank=True, db_default="", default="", max_length=50),
        ),
    ]
