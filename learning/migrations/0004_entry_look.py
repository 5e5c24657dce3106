import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("investigation", "0004_look"), ("learning", "0003_document_path")]

    operations = [
        migrations.AddField(
            model_name="corpusentry",
            name="cause",
            field=models.TextField(blank=True, db_default=""),
        ),
        migrations.AddField(
            model_name="corpusentry",
            name="look",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="investigation.look",
            ),
        ),
    ]
