from datetime import datetime

from django.db import models

from aiops.core import clock
from incidents.alerts import cron
from incidents.alerts.models.validation import blaming


class Scheduled(models.Model):
    name = models.CharField(max_length=100, unique=True)
    enabled = models.BooleanField(default=True)
    schedule = models.CharField(max_length=200, help_text="In cron's syntax: 0 2 * * sat")
    time_zone = models.CharField(max_length=64, default="UTC")

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        with blaming("time_zone"):
            cron.zone(self.time_zone)
        with blaming("schedule"):
            self.next_time(clock.now())

    def next_time(self, after: datetime) -> datetime:
        return cron.next_time(self.schedule, self.time_zone, after)
