"""A view names a query or a command. Each is called with the parts of the address and the actor."""

from collections.abc import Callable
from typing import Any

from drf_spectacular.utils import extend_schema
from pydantic import RootModel
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from aiops.api.authentication import actor_of
from aiops.api.errors import ErrorSerializer
from aiops.commands.base import Command

Query = Callable[..., Any]


class Listing(ListAPIView[Any]):
    query: Any

    def get_queryset(self) -> Any:
        if getattr(self, "swagger_fake_view", False):
            return self.get_serializer().Meta.model.objects.none()  # type: ignore[attr-defined]
        return type(self).query(*_arguments(self.request))


def shows(query: Query, shape: Any, **described: Any) -> Any:
    @extend_schema(responses=answers(shape), **described)
    def get(view: APIView, request: Request, **_: str) -> Response:
        return reply(request, shape, query(*_arguments(request)))

    return get


def runs(command: Any, shape: Any, status: int = 200, subject: Query | None = None) -> Any:
    """It answers with what the command made or, as it is afterwards, with the `subject`."""

    @documented(command, shape, status)
    def handle(view: APIView, request: Request, **_: str) -> Response:
        arguments = _arguments(request)
        if subject:
            # What the actor may not see is not found, whatever their role.
            subject(*arguments)
        made = parsed(command, request).run(*arguments)
        return reply(request, shape, subject(*arguments) if subject else made, status)

    return handle


def removes(remove: Query, about: str, **described: Any) -> Any:
    @extend_schema(responses=answers(None, 204), description=about, **described)
    def delete(view: APIView, request: Request, **_: str) -> Response:
        remove(*_arguments(request))
        return Response(status=204)

    return delete


def view_of(**methods: Any) -> type[APIView]:
    return type("View", (APIView,), methods)


def answers(success: Any, status: int = 200) -> dict[Any, Any]:
    return {status: success, "4XX": ErrorSerializer}


def documented(command: type[Command], success: Any, status: int = 200) -> Any:
    return extend_schema(
        operation_id=command.name,
        summary=command.label,
        description=f"{command.about} Needs the {command.role} role.",
        request=command if command.model_fields else None,
        responses=answers(success, status),
    )


def parsed(command: Any, request: Request) -> Any:
    actor_of(request).require(command.role)
    return command.parse(request.data or {})


def reply(request: Request, shape: Any, found: Any, status: int = 200) -> Response:
    """`shape` is a serializer, or a pydantic model around a dataclass."""
    if shape is None:
        return Response(status=status)
    if issubclass(shape, RootModel):
        return Response(shape(found).model_dump(mode="json", by_alias=True), status)
    return Response(shape(found, context={"request": request}).data, status)


def _arguments(request: Request) -> list[Any]:
    parts = request.parser_context["kwargs"].items() if request.parser_context else ()
    return [
        *(int(part) if name.endswith("id") else part for name, part in parts),
        actor_of(request),
    ]
