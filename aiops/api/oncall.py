"""Schedules, overrides, routes, and the channels of the token's own user."""

from datetime import timedelta
from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from aiops.api.authentication import CalendarAuthentication, actor_of
from aiops.api.base import (
    Listing,
    answers,
    documented,
    parsed,
    removes,
    runs,
    shows,
)
from aiops.api.negotiation import AnyAccept
from aiops.api.oncall_serializers import (
    ChannelSerializer,
    DutySerializer,
    OnCallSerializer,
    OverrideSerializer,
    RouteSerializer,
    ScheduleSerializer,
)
from aiops.commands import oncall as commands
from aiops.commands import own_channels
from aiops.core import clock
from aiops.queries import oncall as queries
from aiops.queries.base import one
from incidents.oncall.models import Override, Schedule, validate_year


class OnCall(APIView):
    """Who is on call now and next, and where a page would find nobody within two weeks."""

    get = shows(queries.overview, OnCallSerializer)


class Schedules(ListAPIView[Schedule]):
    """Schedules, newest first."""

    queryset = Schedule.objects.none()
    serializer_class = ScheduleSerializer

    def get_queryset(self) -> QuerySet[Schedule]:
        schedules = queries.visible_schedules(actor_of(self.request))
        return schedules.prefetch_related("rotations__members__user")


class ScheduleDetail(APIView):
    get = shows(queries.schedule_named, ScheduleSerializer, summary="One schedule")
    put = runs(commands.SetSchedule, ScheduleSerializer)
    delete = removes(
        commands.delete_schedule, "Delete a schedule that no route names. Needs the admin role."
    )


class WindowSerializer(serializers.Serializer[Any]):
    since = serializers.DateTimeField(
        required=False, validators=[validate_year], help_text="By default, now."
    )
    days = serializers.IntegerField(min_value=1, max_value=366, default=14)


class Shifts(APIView):
    """Who is on call when, in order. A shift with no users is a gap."""

    @extend_schema(parameters=[WindowSerializer], responses=answers(DutySerializer(many=True)))
    def get(self, request: Request, schedule: str) -> Response:
        found = queries.schedule_named(schedule, actor_of(request))
        window = WindowSerializer(data=request.query_params)
        window.is_valid(raise_exception=True)
        start = window.validated_data.get("since") or clock.now()
        duties = queries.duties(found, start, start + timedelta(window.validated_data["days"]))
        return Response(DutySerializer(duties, many=True).data)


class Overrides(ListAPIView[Override]):
    """The overrides that are not over, newest first."""

    queryset = Override.objects.none()
    serializer_class = OverrideSerializer

    def get_queryset(self) -> QuerySet[Override]:
        schedule = queries.schedule_named(self.kwargs["schedule"], actor_of(self.request))
        return queries.coming_overrides(schedule)

    post = runs(commands.AddOverride, OverrideSerializer, 201)


class OverrideDetail(APIView):
    delete = removes(
        commands.cancel_override,
        "Cancel an override, or both halves of a swap. One that has begun ends now.",
    )


class Swaps(APIView):
    @documented(commands.SwapShifts, OverrideSerializer(many=True), 201)
    def post(self, request: Request, schedule: str) -> Response:
        made = parsed(commands.SwapShifts, request).run(schedule, actor_of(request))
        return Response(OverrideSerializer(made, many=True).data, 201)


class Calendar(APIView):
    """The shifts of the token's user, or of one schedule, as iCalendar."""

    authentication_classes = [CalendarAuthentication]
    content_negotiation_class = AnyAccept

    @extend_schema(
        parameters=[
            OpenApiParameter("schedule"),
            OpenApiParameter("token", description="One whose only scope is `calendar:read`."),
        ],
        responses={(200, "text/calendar"): OpenApiTypes.STR},
    )
    def get(self, request: Request) -> HttpResponse:
        text = queries.calendar_file(actor_of(request), request.query_params.get("schedule", ""))
        return HttpResponse(text, "text/calendar; charset=utf-8")


class Routes(Listing):
    """Paging routes, newest first."""

    serializer_class, query = RouteSerializer, queries.visible_routes


class RouteDetail(APIView):
    @documented(commands.SetRoute, RouteSerializer)
    def put(self, request: Request, route: str) -> Response:
        parsed(commands.SetRoute, request).run(route, actor := actor_of(request))
        return Response(RouteSerializer(one(queries.visible_routes(actor), name=route)).data)

    delete = removes(commands.delete_route, "Delete a route. Needs the admin role.")


class OwnChannels(Listing):
    """The channels of the token's user, newest first."""

    serializer_class, query = ChannelSerializer, queries.own_channels
    post = runs(own_channels.AddChannel, ChannelSerializer, 201)


class OwnChannel(APIView):
    patch = runs(own_channels.SetDelay, ChannelSerializer)
    delete = removes(own_channels.remove_channel, "Remove one of your channels.")


class OwnChannelTest(APIView):
    """Send a test page to one of your channels."""

    @extend_schema(request=None, responses=answers(ChannelSerializer))
    def post(self, request: Request, id: str) -> Response:
        return Response(
            ChannelSerializer(own_channels.try_channel(int(id), actor_of(request))).data
        )


_SCHEDULE = "schedules/(?P<schedule>[-a-zA-Z0-9_]+)"
ROUTES = [
    ("on-call", OnCall, "on_call"),
    ("calendar", Calendar, "calendar"),
    ("schedules", Schedules, "schedules"),
    (_SCHEDULE, ScheduleDetail, "schedule"),
    (f"{_SCHEDULE}/shifts", Shifts, "shifts"),
    (f"{_SCHEDULE}/overrides", Overrides, "overrides"),
    (f"{_SCHEDULE}/overrides/ID", OverrideDetail, "override"),
    (f"{_SCHEDULE}/swaps", Swaps, "swaps"),
    ("routes", Routes, "routes"),
    ("routes/(?P<route>[-a-zA-Z0-9_]+)", RouteDetail, "route"),
    ("my/channels", OwnChannels, "own_channels"),
    ("my/channels/ID", OwnChannel, "own_channel"),
    ("my/channels/ID/test", OwnChannelTest, "test_own_channel"),
]
