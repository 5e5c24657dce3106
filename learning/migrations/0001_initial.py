import django.core.validators
import django.db.models.deletion
import pgtrigger.compiler
import pgtrigger.migrations
import pgvector.django.halfvec
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("incidents", "0001_initial"),
        ("investigation", "0001_initial"),
        ("notify", "0001_initial"),
    ]

    operations = [
        pgvector.django.VectorExtension(),
        migrations.CreateModel(
            name="Digest",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("week", models.CharField(unique=True)),
                ("starts_at", models.DateTimeField()),
                ("ends_at", models.DateTimeField()),
                ("figures", models.JSONField()),
            ],
        ),
        migrations.CreateModel(
            name="EmbeddingSpace",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("identity", models.TextField(unique=True)),
                ("dimensions", models.PositiveIntegerField()),
                ("embedded_up_to", models.BigIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="IndexedText",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "collection",
                    models.CharField(
                        choices=[
                            ("proven", "Proven"),
                            ("resolved", "Resolved"),
                            ("knowledge", "Knowledge"),
                        ]
                    ),
                ),
                ("text", models.TextField()),
                ("terms", models.JSONField()),
            ],
        ),
        migrations.CreateModel(
            name="KnowledgeDocument",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.TextField(unique=True)),
                ("digest", models.CharField()),
                ("added_by", models.CharField()),
                ("added_at", models.DateTimeField()),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Posting",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "collection",
                        "term",
                        "text_id",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("collection", models.CharField(db_collation="C")),
                ("term", models.CharField(db_collation="C")),
                ("text_id", models.BigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="TermCount",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "collection",
                        "term",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("collection", models.CharField(db_collation="C")),
                ("term", models.CharField(db_collation="C")),
                ("texts", models.IntegerField()),
                ("occurrences", models.BigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="DigestSettings",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "send",
                    models.BooleanField(
                        default=True, help_text="It can be read in the console either way."
                    ),
                ),
                (
                    "weekday",
                    models.CharField(
                        choices=[
                            ("monday", "Monday"),
                            ("tuesday", "Tuesday"),
                            ("wednesday", "Wednesday"),
                            ("thursday", "Thursday"),
                            ("friday", "Friday"),
                            ("saturday", "Saturday"),
                            ("sunday", "Sunday"),
                        ],
                        default="monday",
                    ),
                ),
                (
                    "hour",
                    models.PositiveSmallIntegerField(
                        default=9,
                        help_text="Hours are in the site's time zone.",
                        validators=[django.core.validators.MaxValueValidator(23)],
                    ),
                ),
                (
                    "night_starts",
                    models.PositiveSmallIntegerField(
                        default=22, validators=[django.core.validators.MaxValueValidator(23)]
                    ),
                ),
                (
                    "night_ends",
                    models.PositiveSmallIntegerField(
                        default=7, validators=[django.core.validators.MaxValueValidator(23)]
                    ),
                ),
                (
                    "channels",
                    models.ManyToManyField(
                        blank=True,
                        help_text="If empty, the first level of the fallback routes.",
                        limit_choices_to=models.Q(("kind__in", ["apprise", "chat", "webhook"])),
                        related_name="+",
                        to="notify.channel",
                    ),
                ),
            ],
            options={
                "verbose_name": "digest settings",
                "verbose_name_plural": "digest settings",
            },
        ),
        migrations.CreateModel(
            name="Evaluation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[("weekly", "Weekly"), ("manual", "On request"), ("trial", "Trial")]
                    ),
                ),
                ("model", models.CharField(blank=True)),
                ("started_at", models.DateTimeField()),
                ("finished_at", models.DateTimeField(null=True)),
                ("score", models.JSONField(null=True)),
                (
                    "baseline",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="learning.evaluation",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="EvaluationSettings",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("weekly", models.BooleanField(default=True)),
                (
                    "max_cases",
                    models.PositiveIntegerField(
                        default=100,
                        help_text="The newest confirmed incidents are replayed.",
                        validators=[django.core.validators.MinValueValidator(1)],
                    ),
                ),
                (
                    "max_tokens",
                    models.PositiveIntegerField(
                        default=1000000,
                        help_text="Once a run has spent them, its remaining cases are skipped.",
                        validators=[django.core.validators.MinValueValidator(1)],
                    ),
                ),
                (
                    "channels",
                    models.ManyToManyField(
                        blank=True,
                        help_text="Told of a regression. If empty, those of the weekly digest.",
                        limit_choices_to=models.Q(("kind__in", ["apprise", "chat", "webhook"])),
                        related_name="+",
                        to="notify.channel",
                    ),
                ),
            ],
            options={
                "verbose_name": "evaluation settings",
                "verbose_name_plural": "evaluation settings",
            },
        ),
        migrations.CreateModel(
            name="Feedback",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("accepted", models.BooleanField()),
                ("author", models.CharField()),
                ("note", models.TextField(blank=True)),
                ("at", models.DateTimeField()),
                (
                    "diagnosis",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="feedback",
                        to="investigation.diagnosis",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Embedding",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("collection", models.CharField()),
                ("vector", pgvector.django.halfvec.HalfVectorField()),
                (
                    "space",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="learning.embeddingspace",
                    ),
                ),
                (
                    "text",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, to="learning.indexedtext"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="CorpusEntry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("cluster", models.TextField(blank=True)),
                ("namespace", models.TextField(blank=True)),
                ("service", models.TextField(blank=True)),
                ("node", models.TextField(blank=True)),
                ("host", models.TextField(blank=True)),
                ("instance", models.TextField(blank=True)),
                ("version", models.PositiveIntegerField(default=1)),
                ("alert_names", models.JSONField(default=list)),
                ("proposal", models.JSONField(null=True)),
                ("proven", models.BooleanField(default=False)),
                ("wrong_matches", models.PositiveIntegerField(default=0)),
                ("retired", models.BooleanField(default=False)),
                (
                    "diagnosis",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="investigation.diagnosis",
                    ),
                ),
                (
                    "incident",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="corpus_entries",
                        to="incidents.incident",
                    ),
                ),
                (
                    "indexed",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="entry",
                        to="learning.indexedtext",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "corpus entries",
            },
        ),
        migrations.CreateModel(
            name="KnowledgeChunk",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("position", models.PositiveIntegerField()),
                ("heading", models.TextField(blank=True)),
                ("text", models.TextField()),
                (
                    "indexed",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="chunk",
                        to="learning.indexedtext",
                    ),
                ),
                (
                    "document",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="chunks",
                        to="learning.knowledgedocument",
                    ),
                ),
            ],
            options={
                "ordering": ["position"],
            },
        ),
        migrations.CreateModel(
            name="Match",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("similarity", models.FloatField()),
                (
                    "outcome",
                    models.CharField(
                        choices=[
                            ("similar", "Similar"),
                            ("confirmed", "Its checks hold again"),
                            ("wrong", "Ruled out"),
                        ],
                        default="similar",
                    ),
                ),
                ("reason", models.TextField()),
                (
                    "entry",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="matches",
                        to="learning.corpusentry",
                    ),
                ),
                (
                    "incident",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="matches",
                        to="incidents.incident",
                    ),
                ),
            ],
            options={
                "ordering": ["-similarity"],
            },
        ),
        migrations.CreateModel(
            name="Notice",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("subject", models.CharField()),
                ("card", models.JSONField()),
                ("created_at", models.DateTimeField()),
                ("sent_at", models.DateTimeField(null=True)),
                ("last_error", models.TextField(blank=True)),
                (
                    "channel",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="notify.channel",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Report",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("version", models.PositiveIntegerField()),
                ("created_at", models.DateTimeField()),
                ("content", models.JSONField()),
                (
                    "incident",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="reports",
                        to="incidents.incident",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="CaseResult",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "cause",
                    models.CharField(
                        choices=[
                            ("waiting", "Waiting"),
                            ("skipped", "Skipped"),
                            ("right", "Right cause"),
                            ("wrong", "Wrong cause"),
                            ("not_found", "No cause confirmed"),
                        ],
                        default="waiting",
                    ),
                ),
                (
                    "fix",
                    models.CharField(
                        choices=[
                            ("none", "No fix proposed"),
                            ("verified", "The fix that was verified"),
                            ("different", "Not the fix that was verified"),
                            ("unknown", "A fix that was never tried"),
                            ("wrong", "Wrong action"),
                        ],
                        default="none",
                    ),
                ),
                ("expected", models.TextField(blank=True)),
                ("found", models.TextField(blank=True)),
                ("steps", models.JSONField(default=list)),
                ("reference", models.TextField(blank=True)),
                ("learnt_from_itself", models.BooleanField(default=False)),
                ("tier", models.PositiveSmallIntegerField(null=True)),
                ("rounds", models.PositiveSmallIntegerField(default=0)),
                ("seconds", models.FloatField(default=0)),
                ("model_calls", models.PositiveIntegerField(default=0)),
                ("tokens", models.PositiveIntegerField(default=0)),
                ("cost", models.DecimalField(decimal_places=6, default=0, max_digits=14)),
                ("unrecorded", models.JSONField(default=list)),
                ("note", models.TextField(blank=True)),
                (
                    "incident",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="incidents.incident",
                    ),
                ),
                (
                    "evaluation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="cases",
                        to="learning.evaluation",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("evaluation", "incident"), name="case_once_per_run"
                    )
                ],
            },
        ),
        migrations.AddConstraint(
            model_name="corpusentry",
            constraint=models.UniqueConstraint(
                fields=("incident", "version"), name="corpus_version_once"
            ),
        ),
        migrations.AddConstraint(
            model_name="match",
            constraint=models.UniqueConstraint(fields=("incident", "entry"), name="match_once"),
        ),
        migrations.AddConstraint(
            model_name="notice",
            constraint=models.UniqueConstraint(fields=("subject", "channel"), name="notice_once"),
        ),
        migrations.AddConstraint(
            model_name="report",
            constraint=models.UniqueConstraint(
                fields=("incident", "version"), name="report_version_once"
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="report",
            trigger=pgtrigger.compiler.Trigger(
                name="immutable",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    condition="WHEN (OLD.* IS DISTINCT FROM NEW.*)",
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update rows from % table', TG_TABLE_NAME;",
                    hash="48723195314dfdf1422f5b9948eb5e0f223bcf15",
                    operation="UPDATE",
                    pgid="pgtrigger_immutable_40145",
                    table="learning_report",
                    when="BEFORE",
                ),
            ),
        ),
    ]
