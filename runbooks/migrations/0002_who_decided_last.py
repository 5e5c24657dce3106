from django.apps.registry import Apps
from django.db import migrations, models


def find_reviewed(apps: Apps, _editor: object) -> None:
    """Files were applied by the command line alone, and the library by the system."""
    for runbook in apps.get_model("runbooks", "Runbook").objects.all():
        versions = runbook.versions.filter(status__in=["active", "retired"])
        last = versions.order_by("status", "-reviewed_at").first()
        if last and last.reviewed_by not in ("command line", "system"):
            runbook.settled_in_review = True
            runbook.save(update_fields=["settled_in_review"])


class Migration(migrations.Migration):
    dependencies = [
        ("runbooks", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="runbook",
            name="deleted_by_file",
            field=models.BooleanField(default=False, editable=False),
        ),
        migrations.AddField(
            model_name="runbook",
            name="settled_in_review",
            field=models.BooleanField(default=False, editable=False),
        ),
        migrations.RunPython(find_reviewed, migrations.RunPython.noop),
    ]
