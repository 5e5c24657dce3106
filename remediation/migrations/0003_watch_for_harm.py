import datetime

import django.core.validators
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("remediation", "0002_step_identity"),
    ]

    operations = [
        migrations.AddField(
            model_name="execution",
            name="passed_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="execution",
            name="watch_until",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="execution",
            name="watched_since",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="policysettings",
            name="longest_watch",
            field=models.DurationField(
                default=datetime.timedelta(seconds=1800),
                help_text="A fix is watched for harm as long as the alerting rules need, up to this.",
                validators=[django.core.validators.MinValueValidator(datetime.timedelta(0))],
            ),
        ),
        migrations.AlterField(
            model_name="gateresult",
            name="verdict",
            field=models.CharField(
                choices=[
                    ("passed", "Passed"),
                    ("failed", "Failed"),
                    ("unknown", "Unknown"),
                    ("skipped", "Does not apply"),
                    ("watching", "Being watched"),
                    ("doubtful", "In doubt"),
                ]
            ),
        ),
        migrations.AlterField(
            model_name="policysettings",
            name="crash_soak",
            field=models.DurationField(
                default=datetime.timedelta(seconds=300),
                help_text="The least soak after a crash, a leak or an out-of-memory kill.",
                validators=[django.core.validators.MinValueValidator(datetime.timedelta(0))],
            ),
        ),
    ]
