from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("notify", "0002_ring_once")]

    operations = [
        migrations.RemoveConstraint("climb", "climb_once"),
        migrations.RenameModel("Climb", "Escalation"),
        migrations.AddConstraint(
            "escalation",
            models.UniqueConstraint(fields=("incident", "route"), name="escalation_once"),
        ),
        migrations.RenameField("announcement", "pullbacks", "relapses"),
    ]
