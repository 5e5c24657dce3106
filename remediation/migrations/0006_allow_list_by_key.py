import django.db.models.deletion
from django.db import migrations, models

# An entry may be ahead of its runbook, which then gets a row with no version.
READ_NAMES = """
INSERT INTO runbooks_runbook (name, settled_in_review, deleted_by_file)
SELECT name, false, false FROM remediation_allowedrunbook ON CONFLICT (name) DO NOTHING;
UPDATE remediation_allowedrunbook entry SET runbook_id = runbook.id
FROM runbooks_runbook runbook WHERE runbook.name = entry.name;
SET CONSTRAINTS ALL IMMEDIATE;
"""


def key(*, null: bool) -> models.Field[object, object]:
    return models.OneToOneField(
        null=null,
        on_delete=django.db.models.deletion.PROTECT,
        related_name="allowed",
        to="runbooks.runbook",
    )


class Migration(migrations.Migration):
    dependencies = [
        ("remediation", "0005_allow_discovered_targets"),
        ("runbooks", "0005_verdicts_and_proposals"),
    ]

    operations = [
        migrations.AddField("allowedrunbook", "runbook", key(null=True)),
        migrations.RunSQL(READ_NAMES, migrations.RunSQL.noop),
        migrations.AlterField("allowedrunbook", "runbook", key(null=False)),
        migrations.AlterModelOptions("allowedrunbook", {"ordering": ["runbook__name"]}),
        migrations.RemoveField("allowedrunbook", "name"),
    ]
