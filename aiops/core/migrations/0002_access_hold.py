import django.contrib.postgres.fields
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("core", "0001_initial")]

    operations = [
        # Restoring an older backup makes the table, with its row, before this runs.
        migrations.RunSQL(
            "CREATE TABLE IF NOT EXISTS core_accesshold ("
            "id bigint PRIMARY KEY, user_ids bigint[] NOT NULL, token_ids bigint[] NOT NULL)",
            reverse_sql="DROP TABLE core_accesshold",
            state_operations=[
                migrations.CreateModel(
                    name="AccessHold",
                    fields=[
                        ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                        (
                            "user_ids",
                            django.contrib.postgres.fields.ArrayField(models.BigIntegerField()),
                        ),
                        (
                            "token_ids",
                            django.contrib.postgres.fields.ArrayField(models.BigIntegerField()),
                        ),
                    ],
                )
            ],
        )
    ]
