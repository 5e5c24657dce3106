from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("alerts", "0012_cut_partition")]

    operations = [
        migrations.AddIndex("alert", models.Index(fields=["received_at"], name="alert_by_arrival")),
    ]
