import django.contrib.postgres.fields
import django.contrib.postgres.indexes
import django.contrib.postgres.search
import django.core.serializers.json
import django.db.models.deletion
import django.db.models.functions.comparison
import django.db.models.functions.datetime
import django.db.models.functions.text
import pgtrigger.compiler
import pgtrigger.migrations
from django.conf import settings
from django.db import migrations, models

import aiops.core.language


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="AuditSeal",
            fields=[
                ("position", models.BigIntegerField(primary_key=True, serialize=False)),
                ("entry_id", models.BigIntegerField(unique=True)),
                ("digest", models.CharField()),
            ],
        ),
        migrations.CreateModel(
            name="Job",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("kind", models.CharField()),
                ("key", models.CharField(blank=True)),
                ("queue", models.CharField()),
                ("due_at", models.DateTimeField()),
                ("lease_token", models.UUIDField(blank=True, null=True)),
                ("attempts", models.PositiveIntegerField(db_default=0)),
                ("last_error", models.TextField(blank=True, db_default="")),
            ],
        ),
        migrations.CreateModel(
            name="Keyring",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("encrypted", models.TextField(blank=True, editable=False)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="LocaleSettings",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "language",
                    models.CharField(
                        choices=[("en", "English"), ("zh-hans", "简体中文")],
                        default="en",
                        help_text="Of all that is written down from now on, such as timelines and evidence, and of users and channels that have none of their own.",
                    ),
                ),
                (
                    "time_zone",
                    models.CharField(
                        default="UTC",
                        help_text="Of cards and pages, and of users who have none of their own. For example Asia/Shanghai.",
                        validators=[aiops.core.language.validate_time_zone],
                    ),
                ),
            ],
            options={
                "verbose_name": "language and time zone",
                "verbose_name_plural": "language and time zone",
            },
        ),
        migrations.CreateModel(
            name="Preferences",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "language",
                    models.CharField(
                        blank=True, choices=[("en", "English"), ("zh-hans", "简体中文")]
                    ),
                ),
                (
                    "time_zone",
                    models.CharField(
                        blank=True, validators=[aiops.core.language.validate_time_zone]
                    ),
                ),
            ],
            options={
                "verbose_name": "preferences",
                "verbose_name_plural": "preferences",
            },
        ),
        migrations.CreateModel(
            name="Profile",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "role",
                    models.CharField(
                        choices=[
                            ("viewer", "Viewer"),
                            ("responder", "Responder"),
                            ("approver", "Approver"),
                            ("admin", "Admin"),
                        ],
                        default="viewer",
                    ),
                ),
                (
                    "confined",
                    models.BooleanField(
                        default=False,
                        help_text="Never applies to an admin.",
                        verbose_name="confined to own teams",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ApiToken",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100, unique=True)),
                ("digest", models.CharField(editable=False, unique=True)),
                (
                    "role",
                    models.CharField(
                        choices=[
                            ("viewer", "Viewer"),
                            ("responder", "Responder"),
                            ("approver", "Approver"),
                            ("admin", "Admin"),
                        ],
                        default="viewer",
                    ),
                ),
                (
                    "scopes",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(
                            choices=[
                                ("incidents:read", "Read incidents, alerts and evidence"),
                                ("incidents:write", "Report incidents and work on them"),
                                ("remediation:write", "Approve, deny, pause and resume fixes"),
                                ("changes:write", "Report deploys and other changes"),
                                ("runbooks:read", "Read runbooks"),
                                ("runbooks:write", "Write and review runbooks"),
                                ("knowledge:read", "Read the knowledge base"),
                                ("knowledge:write", "Add and remove documents"),
                                ("audit:read", "Search and verify the audit log"),
                                ("metrics:read", "Scrape metrics"),
                            ]
                        ),
                        blank=True,
                        default=list,
                        size=None,
                    ),
                ),
                (
                    "created_at",
                    models.DateTimeField(
                        db_default=django.db.models.functions.datetime.Now(), editable=False
                    ),
                ),
                ("last_used_at", models.DateTimeField(editable=False, null=True)),
                ("expires_at", models.DateTimeField(blank=True, null=True)),
                (
                    "user",
                    models.ForeignKey(
                        blank=True,
                        help_text="The token acts as this person, and never has more rights than they do.",
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "verbose_name": "API token",
            },
        ),
        migrations.CreateModel(
            name="AuditEntry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField()),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("transition", "Transition"),
                            ("intake", "Intake"),
                            ("investigation", "Investigation"),
                            ("decision", "Decision"),
                            ("approval", "Approval"),
                            ("action", "Action"),
                            ("verification", "Verification"),
                            ("notification", "Notification"),
                            ("response", "Response"),
                            ("model_call", "Model Call"),
                            ("login", "Login"),
                            ("configuration", "Configuration"),
                        ]
                    ),
                ),
                ("event", models.CharField()),
                ("actor", models.CharField()),
                ("incident_id", models.BigIntegerField(blank=True, null=True)),
                ("object_type", models.CharField(blank=True)),
                ("object_id", models.CharField(blank=True)),
                ("summary", models.TextField(blank=True)),
                (
                    "before",
                    models.JSONField(
                        blank=True,
                        encoder=django.core.serializers.json.DjangoJSONEncoder,
                        null=True,
                    ),
                ),
                (
                    "after",
                    models.JSONField(
                        blank=True,
                        encoder=django.core.serializers.json.DjangoJSONEncoder,
                        null=True,
                    ),
                ),
                (
                    "context",
                    models.JSONField(
                        blank=True,
                        default=dict,
                        encoder=django.core.serializers.json.DjangoJSONEncoder,
                    ),
                ),
                (
                    "words",
                    models.GeneratedField(
                        db_persist=True,
                        expression=django.contrib.postgres.search.SearchVector(
                            models.Func(
                                models.Func(
                                    django.db.models.functions.text.Replace(
                                        django.db.models.functions.text.Left(
                                            django.db.models.functions.text.Concat(
                                                django.db.models.functions.comparison.Cast(
                                                    "event", models.TextField()
                                                ),
                                                models.Value(" "),
                                                django.db.models.functions.comparison.Cast(
                                                    "actor", models.TextField()
                                                ),
                                                models.Value(" "),
                                                django.db.models.functions.comparison.Cast(
                                                    "summary", models.TextField()
                                                ),
                                                models.Value(" "),
                                                django.db.models.functions.comparison.Cast(
                                                    "before", models.TextField()
                                                ),
                                                models.Value(" "),
                                                django.db.models.functions.comparison.Cast(
                                                    "after", models.TextField()
                                                ),
                                                models.Value(" "),
                                                django.db.models.functions.comparison.Cast(
                                                    "context", models.TextField()
                                                ),
                                                output_field=models.TextField(),
                                            ),
                                            100000,
                                        ),
                                        models.Value("\\n"),
                                        models.Value(" "),
                                    ),
                                    models.Value("!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~"),
                                    models.Value("                                "),
                                    function="translate",
                                ),
                                models.Value("[\u3040-ヿ㐀-鿿豈-\ufaff]"),
                                models.Value(" \\& "),
                                models.Value("g"),
                                function="regexp_replace",
                                output_field=models.TextField(),
                            ),
                            config="simple",
                        ),
                        output_field=django.contrib.postgres.search.SearchVectorField(),
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "audit entries",
                "indexes": [
                    models.Index(fields=["incident_id", "id"], name="audit_by_incident"),
                    models.Index(fields=["at"], name="audit_by_time"),
                    models.Index(fields=["kind", "at", "actor"], name="audit_by_kind"),
                    models.Index(fields=["actor", "at"], name="audit_by_actor"),
                    models.Index(
                        condition=models.Q(("object_type", ""), _negated=True),
                        fields=["object_type", "at"],
                        name="audit_by_object",
                    ),
                    django.contrib.postgres.indexes.GinIndex(
                        fields=["words"], name="audit_by_word"
                    ),
                ],
            },
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="auditentry",
            trigger=pgtrigger.compiler.Trigger(
                name="append_only",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update or delete rows from % table', TG_TABLE_NAME;",
                    hash="6b2652b5bb5129424469034ae53d5116f56d3e42",
                    operation="UPDATE OR DELETE",
                    pgid="pgtrigger_append_only_97da0",
                    table="core_auditentry",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="auditseal",
            trigger=pgtrigger.compiler.Trigger(
                name="append_only",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update or delete rows from % table', TG_TABLE_NAME;",
                    hash="86a515a11914d2b3b68a3c1250a09a1667785f92",
                    operation="UPDATE OR DELETE",
                    pgid="pgtrigger_append_only_b7549",
                    table="core_auditseal",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(fields=["queue", "due_at"], name="job_due"),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(fields=["kind", "key", "due_at"], name="job_subject"),
        ),
        migrations.AddConstraint(
            model_name="job",
            constraint=models.UniqueConstraint(
                condition=models.Q(("lease_token__isnull", False)),
                fields=("kind", "key"),
                name="job_one_lease_per_subject",
            ),
        ),
        migrations.AddField(
            model_name="preferences",
            name="user",
            field=models.OneToOneField(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="profile",
            name="user",
            field=models.OneToOneField(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="profile",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
    ]
