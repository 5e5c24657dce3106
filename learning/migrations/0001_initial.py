import django.db.models.deletion
import pgvector.django.halfvec
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("incidents", "0001_initial"),
        ("investigation", "0002_investigationsettings_modellimits_agentrun_exchange_and_more"),
    ]

    operations = [
        pgvector.django.VectorExtension(),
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
    ]
