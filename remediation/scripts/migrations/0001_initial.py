import django.core.validators
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("catalog", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Command",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.SlugField(max_length=100, unique=True)),
                (
                    "description",
                    models.TextField(blank=True, help_text="What it does, for the approver."),
                ),
                (
                    "argv",
                    models.JSONField(
                        help_text='As ["/usr/local/bin/set-pool", "--size={size}"]. No shell reads it.',
                        verbose_name="command",
                    ),
                ),
                (
                    "undo_argv",
                    models.JSONField(
                        blank=True,
                        default=list,
                        help_text="Without one, it cannot be undone.",
                        verbose_name="undo command",
                    ),
                ),
                (
                    "status_argv",
                    models.JSONField(
                        blank=True,
                        default=list,
                        help_text="Prints the setting that the command changes, through the read connection. If someone else changes that, neither the command nor its undo runs.",
                        verbose_name="status command",
                    ),
                ),
                (
                    "parameters",
                    models.JSONField(
                        blank=True,
                        default=dict,
                        help_text='As {"size": {"type": "integer", "min": 1, "max": 50}}. The other types are "choice", with "choices", and "word", with an optional "pattern".',
                    ),
                ),
                (
                    "danger",
                    models.CharField(
                        choices=[("low", "Low"), ("medium", "Medium"), ("high", "High")],
                        default="medium",
                        help_text="Only an admin can approve a high one.",
                    ),
                ),
                (
                    "timeout_seconds",
                    models.PositiveSmallIntegerField(
                        default=60,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(240),
                        ],
                    ),
                ),
                (
                    "targets",
                    models.ManyToManyField(
                        help_text="It runs only on the machines of these.",
                        limit_choices_to={"kind__in": ("process", "folder", "host")},
                        related_name="commands",
                        to="catalog.target",
                    ),
                ),
            ],
            options={
                "verbose_name": "script",
                "ordering": ["name"],
            },
        ),
    ]
