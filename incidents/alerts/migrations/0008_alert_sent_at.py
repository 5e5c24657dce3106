from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("alerts", "0007_sentence_case")]

    operations = [migrations.RenameField("alert", "resolve_sent_at", "sent_at")]
