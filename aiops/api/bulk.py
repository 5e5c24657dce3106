"""One command on many incidents. Each succeeds or is refused by itself."""

from collections.abc import Iterable
from typing import Any, Literal

from django.utils.translation import gettext as _
from drf_spectacular.utils import extend_schema
from pydantic import Field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from aiops.api import errors
from aiops.api.authentication import actor_of
from aiops.api.views import answers, parsed
from aiops.commands import INCIDENT_COMMANDS
from aiops.commands.base import Command, Id
from aiops.core.errors import NotFoundError, RefusedError
from aiops.core.roles import Actor, Role
from incidents.models import Incident
from incidents.states import FIXING

MOST_INCIDENTS = 100


def run_on_each(name: str, ids: Iterable[int], actor: Actor) -> dict[int, RefusedError | None]:
    """The refusal for each incident, or None. The survivor of a merge is left out."""
    actor.require(Role.RESPONDER)
    wanted = sorted(set(ids))
    visible = Incident.objects.visible_to(actor).filter(pk__in=wanted).values_list("pk", flat=True)
    known = set(visible)
    arguments = {"into": _survivor(known)} if name == "merge" and known else {}
    command, outcomes = INCIDENT_COMMANDS[name], dict[int, RefusedError | None]()
    for incident_id in wanted:
        if incident_id in arguments.values():
            continue
        try:
            if incident_id not in known:
                raise NotFoundError(_("There is no incident #%(id)d.") % {"id": incident_id})
            command.parse(arguments).run(incident_id, actor)
            outcomes[incident_id] = None
        except RefusedError as error:
            outcomes[incident_id] = error
    return outcomes


def _survivor(ids: set[int]) -> int:
    """The oldest, unless another has a fix that merging would withdraw."""
    fixing = Incident.objects.filter(pk__in=ids, status__in=FIXING)
    return min(fixing.values_list("pk", flat=True), default=min(ids))


class BulkCommand(Command):
    action: Literal["acknowledge", "merge", "resolve"]
    incidents: list[Id] = Field(min_length=1, max_length=MOST_INCIDENTS)


class OutcomeSerializer(serializers.Serializer[Any]):
    incident = serializers.IntegerField()
    error = errors.ProblemSerializer(allow_null=True)


class OutcomesSerializer(serializers.Serializer[Any]):
    results = OutcomeSerializer(many=True)


class Bulk(APIView):
    """Each incident succeeds or is refused by itself.

    A merge goes into the oldest, or into the one whose fix is waiting or under way.
    """

    @extend_schema(
        operation_id="bulk",
        summary="Acknowledge, merge or resolve several",
        request=BulkCommand,
        responses=answers(OutcomesSerializer),
    )
    def post(self, request: Request) -> Response:
        asked = parsed(BulkCommand, request)
        outcomes = run_on_each(asked.action, asked.incidents, actor_of(request))
        results = [
            {"incident": incident_id}
            | (errors.body(errors.status_of(error), str(error)) if error else {"error": None})
            for incident_id, error in outcomes.items()
        ]
        return Response({"results": results})
