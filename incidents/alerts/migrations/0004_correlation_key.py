from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("alerts", "0003_doubted_resolves_and_silenced_inhibitors")]

    operations = [
        migrations.RenameModel("Clue", "CorrelationKey"),
    ]
