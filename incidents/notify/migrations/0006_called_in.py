from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("notify", "0005_pages_by_hand")]

    operations = [
        migrations.AddField(
            model_name="pagedperson",
            name="called_in",
            field=models.BooleanField(db_default=False, default=False),
        ),
    ]
