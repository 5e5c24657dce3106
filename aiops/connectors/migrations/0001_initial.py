from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Connection",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.SlugField(max_length=100, unique=True)),
                ("kind", models.CharField()),
                (
                    "access",
                    models.CharField(
                        choices=[
                            ("read", "Read: used by probes"),
                            ("write", "Write: used only by actions"),
                        ],
                        default="read",
                    ),
                ),
                ("config", models.JSONField(blank=True, default=dict)),
                ("encrypted_secrets", models.TextField(blank=True, editable=False)),
                ("secrets_digest", models.CharField(blank=True, editable=False)),
                ("checked_at", models.DateTimeField(editable=False, null=True)),
                ("last_error", models.TextField(blank=True, editable=False)),
            ],
            options={
                "ordering": ["name"],
            },
        ),
    ]
