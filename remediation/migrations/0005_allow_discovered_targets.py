from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("remediation", "0004_runbook_names_go")]

    operations = [
        migrations.AddField(
            model_name="allowedrunbook",
            name="include_discovered",
            field=models.BooleanField(
                db_default=False,
                default=False,
                help_text="Whether “any” also means the targets that discovery makes in a cluster.",
            ),
        ),
    ]
