from datetime import timedelta
from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from aiops.core.durations import format_duration
from incidents.notify.models import Channel, Level, Route
from incidents.oncall.models import Override, Rotation, Schedule


@extend_schema_field(str)
class _Duration(serializers.ReadOnlyField):
    def to_representation(self, value: timedelta) -> str:
        return format_duration(value)


def _name(**options: Any) -> Any:
    return serializers.StringRelatedField(**options)


class RotationSerializer(serializers.ModelSerializer[Rotation]):
    users = serializers.ListField(child=serializers.CharField(), source="usernames")
    shift = _Duration()
    restrictions = serializers.ListField(child=serializers.CharField())

    class Meta:
        model = Rotation
        fields = ["users", "starts_at", "ends_at", "shift", "time_zone", "restrictions", "layer"]


class ScheduleSerializer(serializers.ModelSerializer[Schedule]):
    team, feed = _name(allow_null=True), _name(allow_null=True)
    rotations = RotationSerializer(many=True)

    class Meta:
        model = Schedule
        fields = ["name", "team", "time_zone", "rotations", "feed", "feed_read_at", "feed_problem"]


class OverrideSerializer(serializers.ModelSerializer[Override]):
    user, replaces = _name(), _name(allow_null=True)

    class Meta:
        model = Override
        fields = ["id", "user", "starts_at", "ends_at", "replaces"]


class DutySerializer(serializers.Serializer[Any]):
    starts_at, ends_at = serializers.DateTimeField(), serializers.DateTimeField()
    users = _name(many=True)
    overridden = serializers.BooleanField()
    troubles = serializers.ListField(child=serializers.CharField())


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


class LevelSerializer(serializers.ModelSerializer[Level]):
    schedules, users, channels = _name(many=True), _name(many=True), _name(many=True)
    wait = _Duration()

    class Meta:
        model = Level
        fields = [*Level.WHOM, "wait"]


class RouteSerializer(serializers.ModelSerializer[Route]):
    team = _name(allow_null=True)
    levels = LevelSerializer(many=True)

    class Meta:
        model = Route
        fields = ["name", "team", "min_severity", "levels"]


class ChannelSerializer(serializers.ModelSerializer[Channel]):
    """An Apprise address is a secret, and is not shown."""

    after = _Duration(source="delay")

    class Meta:
        model = Channel
        fields = [
            *("id", "name", "kind", "address", "after"),
            *("last_sent_at", "failing_since", "last_error"),
        ]
