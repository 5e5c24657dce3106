from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0004_operations"),
    ]

    operations = [
        migrations.RemoveIndex(model_name="auditentry", name="audit_by_kind"),
        migrations.AddIndex(
            model_name="auditentry",
            index=models.Index(fields=["kind", "at", "actor"], name="audit_by_kind"),
        ),
    ]
