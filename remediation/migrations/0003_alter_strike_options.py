from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [
        ("remediation", "0002_remove_approval_role_execution_failed_gate"),
    ]

    operations = [
        migrations.AlterModelOptions(
            name="strike",
            options={"verbose_name": "breaker strike"},
        ),
    ]
