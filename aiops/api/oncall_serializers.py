from datetime import timedelta
from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from aiops.api.serializers import of_model, texts
from aiops.core.durations import format_duration
from incidents.notify.models import Channel, Level, Route
from incidents.oncall.models import Override, Rotation, Schedule


@extend_schema_field(str)
class _Duration(serializers.ReadOnlyField):
    def to_representation(self, value: timedelta) -> str:
        return format_duration(value)


def _name(**options: Any) -> Any:
    return serializers.StringRelatedField(**options)


RotationSerializer = of_model(
    Rotation,
    "starts_at ends_at time_zone layer",
    users=texts(source="usernames"),
    shift=_Duration(),
    restrictions=texts(),
)
ScheduleSerializer = of_model(
    Schedule,
    "name time_zone feed_read_at feed_problem",
    team=_name(allow_null=True),
    feed=_name(allow_null=True),
    rotations=RotationSerializer(many=True),
)
OverrideSerializer = of_model(
    Override, "id starts_at ends_at", user=_name(), replaces=_name(allow_null=True)
)
LevelSerializer = of_model(
    Level, "", **{whom: _name(many=True) for whom in Level.WHOM}, wait=_Duration()
)
RouteSerializer = of_model(
    Route, "name min_severity", team=_name(allow_null=True), levels=LevelSerializer(many=True)
)
# An Apprise address is a secret, and is not shown.
ChannelSerializer = of_model(
    Channel,
    "id name kind address last_sent_at failing_since last_error",
    after=_Duration(source="delay"),
)


class DutySerializer(serializers.Serializer[Any]):
    starts_at, ends_at = serializers.DateTimeField(), serializers.DateTimeField()
    users = _name(many=True)
    overridden = serializers.BooleanField()
    troubles = texts()


class FlagSerializer(serializers.Serializer[Any]):
    where, text = serializers.CharField(), serializers.CharField()
    starts_at = serializers.DateTimeField(allow_null=True)
    ends_at = serializers.DateTimeField(allow_null=True)


class StandingSerializer(serializers.Serializer[Any]):
    name = serializers.CharField(source="schedule.name")
    now, next = DutySerializer(), DutySerializer(allow_null=True)
    flags = FlagSerializer(many=True)


class OnCallSerializer(serializers.Serializer[Any]):
    schedules = StandingSerializer(many=True)
    route_flags = FlagSerializer(many=True)
