import datetime

from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="RetentionSettings",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "alerts",
                    models.DurationField(
                        blank=True,
                        default=datetime.timedelta(days=90),
                        help_text="Ended alerts; an incident keeps one of each symptom. An empty field keeps all.",
                        null=True,
                    ),
                ),
                (
                    "evidence",
                    models.DurationField(
                        blank=True,
                        default=datetime.timedelta(days=90),
                        help_text="Charts, tables and log lines. Summaries and checked values stay.",
                        null=True,
                    ),
                ),
                (
                    "model_exchanges",
                    models.DurationField(
                        blank=True,
                        default=datetime.timedelta(days=90),
                        help_text="What models were sent and answered. Tokens and cost stay.",
                        null=True,
                    ),
                ),
                (
                    "changes",
                    models.DurationField(
                        blank=True,
                        default=datetime.timedelta(days=365),
                        help_text="Deploys and other reported changes.",
                        null=True,
                    ),
                ),
                (
                    "incidents",
                    models.DurationField(
                        blank=True,
                        help_text="Resolved incidents with all their records, unless a person confirmed the cause.",
                        null=True,
                    ),
                ),
                (
                    "audit",
                    models.DurationField(
                        blank=True,
                        help_text="Audit entries. Those of an incident stay for as long as the incident does.",
                        null=True,
                    ),
                ),
            ],
            options={
                "verbose_name": "retention settings",
                "verbose_name_plural": "retention settings",
            },
        ),
    ]
