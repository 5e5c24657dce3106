from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("incidents", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="incident",
            name="environment",
            field=models.CharField(blank=True, db_default="", default="", max_length=50),
        ),
    ]
