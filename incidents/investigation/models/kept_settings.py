from django.db import models

from incidents.catalog.models import Target


class KeptSettings(models.Model):
    """A target's settings as they were, with no secret."""

    target = models.OneToOneField(
        Target, models.CASCADE, primary_key=True, related_name="kept_settings"
    )
    tried_at = models.DateTimeField()
    # When the last copy was last found true. It is kept apart so that they are seldom written.
    seen_at = models.DateTimeField(null=True)
    # Each a `look.question.Copy`, the oldest first.
    copies = models.JSONField(default=list)

    class Meta:
        verbose_name_plural = "kept settings"

    def __str__(self) -> str:
        return str(self.target)
