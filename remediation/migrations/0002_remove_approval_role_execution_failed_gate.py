from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("remediation", "0001_initial"),
    ]

    operations = [
        migrations.RemoveField(
            model_name="approval",
            name="role",
        ),
        migrations.AddField(
            model_name="execution",
            name="failed_gate",
            field=models.PositiveSmallIntegerField(
                choices=[
                    (1, "Command succeeded"),
                    (2, "Service healthy"),
                    (3, "Metric recovered"),
                    (4, "Back near the baseline"),
                    (5, "No new harm"),
                ],
                null=True,
            ),
        ),
    ]
