import datetime

import django.core.validators
import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("catalog", "0001_initial"),
        ("connectors", "0001_initial"),
        ("incidents", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="PagingSettings",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "chronic_occurrences",
                    models.PositiveSmallIntegerField(
                        default=3,
                        help_text="A fault that clears by itself is chronic when it comes this often.",
                        validators=[django.core.validators.MinValueValidator(2)],
                    ),
                ),
                (
                    "chronic_window",
                    models.DurationField(
                        default=datetime.timedelta(days=1),
                        help_text="The time in which those occurrences are counted.",
                    ),
                ),
                (
                    "chronic_review_after",
                    models.DurationField(
                        default=datetime.timedelta(days=7),
                        help_text="How long a chronic fault stays a known issue.",
                    ),
                ),
                (
                    "chronic_longest",
                    models.DurationField(
                        default=datetime.timedelta(seconds=3600),
                        help_text="A chronic fault that fires for longer has worsened.",
                    ),
                ),
            ],
            options={
                "verbose_name": "paging settings",
                "verbose_name_plural": "paging settings",
            },
        ),
        migrations.CreateModel(
            name="Channel",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.SlugField(max_length=100, unique=True)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            (
                                "apprise",
                                "Apprise: email, DingTalk, WeCom, Telegram, Teams and others",
                            ),
                            ("pagerduty", "PagerDuty"),
                            ("webhook", "Signed webhook"),
                            ("chat", "Feishu or Slack card"),
                            ("heartbeat", "Outgoing heartbeat (takes no pages)"),
                        ]
                    ),
                ),
                (
                    "address",
                    models.CharField(
                        blank=True,
                        help_text="For a card: the id of the chat. For PagerDuty: the base address, if it is not https://events.pagerduty.com.",
                        max_length=500,
                    ),
                ),
                (
                    "language",
                    models.CharField(
                        blank=True,
                        choices=[("en", "English"), ("zh-hans", "简体中文")],
                        help_text="Of its cards. Without one, the site's.",
                    ),
                ),
                ("encrypted_secrets", models.TextField(blank=True, editable=False)),
                ("last_sent_at", models.DateTimeField(editable=False, null=True)),
                ("failing_since", models.DateTimeField(editable=False, null=True)),
                ("last_error", models.TextField(blank=True, editable=False)),
                ("paused_until", models.DateTimeField(editable=False, null=True)),
                (
                    "connection",
                    models.ForeignKey(
                        blank=True,
                        help_text="For a card: the Feishu or Slack app that sends it.",
                        limit_choices_to={"kind__in": ["feishu", "slack"]},
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="connectors.connection",
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Message",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("card", models.JSONField(default=dict)),
                ("shown", models.JSONField(null=True)),
                ("reference", models.CharField(blank=True, db_index=True)),
                ("due_at", models.DateTimeField(null=True)),
                ("failures", models.PositiveIntegerField(default=0)),
                ("last_error", models.TextField(blank=True)),
                (
                    "channel",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="messages",
                        to="notify.channel",
                    ),
                ),
                (
                    "incident",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="messages",
                        to="incidents.incident",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Page",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "reason",
                    models.CharField(
                        choices=[
                            ("opened", "New incident"),
                            ("worse", "Got worse"),
                            ("escalated", "Needs a person"),
                            ("approval", "Approval needed"),
                            ("question", "Answer needed"),
                            ("next_level", "Passed on"),
                            ("correction", "Correction"),
                            ("closed", "Closed"),
                        ]
                    ),
                ),
                ("text", models.TextField(blank=True)),
                ("created_at", models.DateTimeField()),
                ("sent_at", models.DateTimeField(null=True)),
                ("withdrawn", models.BooleanField(default=False)),
                (
                    "message",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="pages",
                        to="notify.message",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Route",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.SlugField(max_length=100, unique=True)),
                (
                    "min_severity",
                    models.CharField(
                        choices=[
                            ("info", "Info"),
                            ("warning", "Warning"),
                            ("critical", "Critical"),
                        ],
                        default="critical",
                        verbose_name="least severity",
                    ),
                ),
                (
                    "team",
                    models.ForeignKey(
                        blank=True,
                        help_text="Without a team, this is the fallback.",
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="catalog.team",
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Level",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "number",
                    models.PositiveSmallIntegerField(
                        default=1, validators=[django.core.validators.MinValueValidator(1)]
                    ),
                ),
                (
                    "wait",
                    models.DurationField(
                        default=datetime.timedelta(seconds=600),
                        help_text="For an acknowledgement, before the next level is paged.",
                        validators=[
                            django.core.validators.MinValueValidator(datetime.timedelta(seconds=1))
                        ],
                    ),
                ),
                (
                    "channels",
                    models.ManyToManyField(
                        limit_choices_to=models.Q(("kind", "heartbeat"), _negated=True),
                        related_name="levels",
                        to="notify.channel",
                    ),
                ),
                (
                    "route",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="levels",
                        to="notify.route",
                    ),
                ),
            ],
            options={
                "ordering": ["route_id", "number"],
            },
        ),
        migrations.CreateModel(
            name="Climb",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("level", models.PositiveSmallIntegerField(default=0)),
                ("next_at", models.DateTimeField(null=True)),
                (
                    "incident",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="incidents.incident",
                    ),
                ),
                (
                    "route",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="notify.route",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Announcement",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("pullbacks", models.PositiveSmallIntegerField(default=0)),
                (
                    "severity",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("info", "Info"),
                            ("warning", "Warning"),
                            ("critical", "Critical"),
                        ],
                    ),
                ),
                ("impact", models.FloatField(default=0)),
                ("calls", models.JSONField(default=list)),
                ("corrections", models.PositiveIntegerField(default=0)),
                ("unreached", models.TextField(blank=True)),
                (
                    "incident",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="incidents.incident",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("unreached", ""), _negated=True),
                        fields=["incident"],
                        name="nobody_reached",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="ChatIdentity",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "chat_user",
                    models.CharField(
                        help_text="Feishu's open_id (ou_…) or Slack's member ID (U…).",
                        max_length=100,
                    ),
                ),
                (
                    "connection",
                    models.ForeignKey(
                        limit_choices_to={"kind__in": ["feishu", "slack"]},
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="connectors.connection",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "chat identities",
                "constraints": [
                    models.UniqueConstraint(
                        fields=("connection", "chat_user"), name="chat_identity_once"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="KnownIssue",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "owner",
                    models.CharField(
                        help_text="The person or team that will deal with it.", max_length=150
                    ),
                ),
                ("until", models.DateTimeField(help_text="When it wakes, if it is still firing.")),
                ("note", models.TextField(blank=True)),
                ("chronic", models.BooleanField(default=False, editable=False)),
                (
                    "severity",
                    models.CharField(
                        choices=[
                            ("info", "Info"),
                            ("warning", "Warning"),
                            ("critical", "Critical"),
                        ],
                        editable=False,
                    ),
                ),
                ("occurrences", models.PositiveIntegerField(default=1, editable=False)),
                ("last_seen_at", models.DateTimeField(editable=False)),
                ("ended_at", models.DateTimeField(editable=False, null=True)),
                ("ended_because", models.TextField(blank=True, editable=False)),
                (
                    "incident",
                    models.ForeignKey(
                        editable=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="known_issues",
                        to="incidents.incident",
                    ),
                ),
            ],
            options={
                "ordering": ["-id"],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("ended_at", None)),
                        fields=("incident",),
                        name="known_issue_once",
                    )
                ],
            },
        ),
        migrations.AddIndex(
            model_name="message",
            index=models.Index(
                condition=models.Q(("due_at__isnull", False)),
                fields=["channel", "due_at"],
                name="message_due",
            ),
        ),
        migrations.AddConstraint(
            model_name="message",
            constraint=models.UniqueConstraint(fields=("incident", "channel"), name="message_once"),
        ),
        migrations.AddConstraint(
            model_name="route",
            constraint=models.UniqueConstraint(
                fields=("team", "min_severity"),
                name="route_once_per_team_and_severity",
                nulls_distinct=False,
                violation_error_message="Another route has this team and severity.",
            ),
        ),
        migrations.AddConstraint(
            model_name="level",
            constraint=models.UniqueConstraint(
                fields=("route", "number"), name="level_once_per_route"
            ),
        ),
        migrations.AddConstraint(
            model_name="climb",
            constraint=models.UniqueConstraint(fields=("incident", "route"), name="climb_once"),
        ),
    ]
