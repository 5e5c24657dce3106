from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("remediation", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="step",
            name="identity",
            field=models.JSONField(db_default=[], default=list),
        ),
    ]
