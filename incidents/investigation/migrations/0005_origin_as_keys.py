import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

# A runbook's text stays for `runbooks` to resolve. A person was "ada", "ada (token ci)" or, with a
# reserved name, "user agent"; "token ci" is nobody.
READ_REFERENCES = r"""
UPDATE investigation_diagnosis SET
    past_incident_id = substring(author FROM '^incident #(\d+)$')::bigint,
    agent_run_id = substring(author FROM '^Agent run (\d+)$')::bigint,
    author = ''
WHERE source NOT IN ('person', 'runbook');

UPDATE investigation_diagnosis SET author_user_id = auth_user.id FROM auth_user
WHERE source = 'person'
    AND username = regexp_replace(split_part(author, ' (token ', 1), '^user ', '');

SET CONSTRAINTS ALL IMMEDIATE;
"""


class Migration(migrations.Migration):
    dependencies = [
        ("incidents", "0004_relapses"),
        ("investigation", "0004_look"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="diagnosis",
            name="diagnosis_runbook_hits",
        ),
        migrations.RenameField("diagnosis", "reference", "author"),
        migrations.AddField(
            model_name="diagnosis",
            name="agent_run",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="investigation.agentrun",
            ),
        ),
        migrations.AddField(
            model_name="diagnosis",
            name="author_user",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="diagnosis",
            name="past_incident",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="incidents.incident",
            ),
        ),
        migrations.AddIndex(
            model_name="diagnosis",
            index=models.Index(
                condition=models.Q(("confirmed", True), ("source", "runbook")),
                fields=["id"],
                include=("incident", "created_at"),
                name="diagnosis_runbook_hits",
            ),
        ),
        migrations.RunSQL([READ_REFERENCES], migrations.RunSQL.noop),
    ]
