from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [
        ("remediation", "0003_watch_for_harm"),
    ]

    operations = [
        migrations.RemoveField(
            model_name="plan",
            name="runbook",
        ),
        migrations.RemoveField(
            model_name="plan",
            name="runbook_version",
        ),
        migrations.DeleteModel(
            name="RunbookFlag",
        ),
    ]
