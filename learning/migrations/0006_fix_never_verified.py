from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("learning", "0005_postmortems_and_citations")]

    operations = [
        migrations.AlterField(
            model_name="caseresult",
            name="fix",
            field=models.CharField(
                choices=[
                    ("none", "No fix proposed"),
                    ("verified", "The fix that was verified"),
                    ("different", "Not the fix that was verified"),
                    ("unknown", "A fix that was never verified"),
                    ("wrong", "Wrong action"),
                ],
                default="none",
            ),
        ),
    ]
