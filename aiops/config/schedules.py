"""Schedules with their rotations, and overrides."""

from collections.abc import Iterator
from typing import Any

from django.contrib.auth.models import User
from django.db.models import ProtectedError

from aiops.config.records import ItemError, Records, as_mapping, under
from aiops.config.values import as_list, find_named, plain_values
from aiops.core import clock
from aiops.core.types import JsonObject
from aiops.jobs import queue
from incidents.oncall import feeds
from incidents.oncall.models import Member, Rotation, Schedule

_ROTATIONS = Records(Rotation)


class Schedules(Records):
    extra_keys = ("rotations",)

    def read(self, record: Any) -> JsonObject:
        rotations = record.rotations.prefetch_related("members__user")
        return super().read(record) | {"rotations": [_read(each) for each in rotations]}

    def write(self, record: Any, item: JsonObject) -> None:
        followed = record.feed_id
        super().write(record, item)
        if record.feed_id != followed:
            feeds.forget(record)
        if record.feed_id:
            queue.enqueue(feeds.READ, record.pk)
        if "rotations" in item:
            record.rotations.all().delete()
        for index, given in enumerate(as_list(item.get("rotations"))):
            with under("rotations", index):
                _write(
                    record, {"layer": index + 1} | as_mapping(given, [*_ROTATIONS.keys, "users"])
                )

    def delete(self, record: Any) -> None:
        if levels := set(record.levels.all()):
            raise ProtectedError("A route names it.", levels)
        super().delete(record)


class Overrides(Records):
    def exported(self) -> Iterator[JsonObject]:
        return map(self.read, self.model.objects.filter(ends_at__gt=clock.now()))


def _read(rotation: Rotation) -> JsonObject:
    values = {"users": rotation.usernames} | plain_values(rotation)
    for name in ("starts_at", "ends_at"):
        if moment := getattr(rotation, name):
            values[name] = moment.astimezone(rotation.zone).isoformat()
    return {key: value for key, value in values.items() if value not in (None, "", [])}


def _write(schedule: Schedule, item: JsonObject) -> None:
    with under("users"):
        users = [find_named(User, name) for name in as_list(item.get("users"))]
        if not users:
            raise ItemError("a rotation needs at least one user")
    if not item.get("starts_at"):
        raise ItemError("required, but missing", "starts_at")
    own_zone = item.get("time_zone")
    # A time without an offset is on the schedule's clock, unless the rotation has its own.
    filled = {
        "time_zone": own_zone or schedule.time_zone,
        "restrictions": as_list(item.get("restrictions")),
    }
    rotation = Rotation(schedule=schedule)
    _ROTATIONS.write(rotation, item | filled)
    if not own_zone:
        Rotation.objects.filter(pk=rotation.pk).update(time_zone="")
    Member.objects.bulk_create(Member(rotation=rotation, user=user) for user in users)
