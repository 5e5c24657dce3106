"""Every error is `{"error": {"code", "message"}}`."""

from collections.abc import Iterator
from typing import Any

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views import defaults
from rest_framework import serializers
from rest_framework.exceptions import ValidationError
from rest_framework.response import Response
from rest_framework.views import exception_handler

from aiops.core.errors import RefusedError

CODES = {
    400: "invalid",
    401: "unauthenticated",
    403: "forbidden",
    404: "not_found",
    405: "method_not_allowed",
    406: "not_acceptable",
    409: "conflict",
    413: "too_large",
    415: "unsupported_media_type",
    500: "internal",
    503: "busy",
}


class ProblemSerializer(serializers.Serializer[Any]):
    code = serializers.ChoiceField(list(CODES.values()))
    message = serializers.CharField()


class ErrorSerializer(serializers.Serializer[Any]):
    error = ProblemSerializer()


def body(status: int, message: str) -> dict[str, Any]:
    return {"error": {"code": CODES.get(status, "error"), "message": message}}


def sentence(detail: Any) -> str:
    """A serializer's errors, each after the path of its field."""
    return " ".join(_problems(detail, ()))


def handle(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, RefusedError):
        return Response(body(error.http_status, str(error)), error.http_status)
    if response := exception_handler(error, context):
        invalid = isinstance(error, ValidationError)
        message = sentence(response.data) if invalid else response.data["detail"]
        response.data = body(response.status_code, message)
    return response


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    if request.path.startswith("/api/"):
        return JsonResponse(body(404, "There is no such route; see /api/schema."), status=404)
    return defaults.page_not_found(request, exception)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if request.path.startswith("/api/"):
        message = "The request's host, size or number of parameters is not accepted."
        return JsonResponse(body(400, message), status=400)
    return defaults.bad_request(request, exception)


def server_error(request: HttpRequest) -> HttpResponse:
    if request.path.startswith("/api/"):
        return JsonResponse(body(500, "AIOps failed; its log says why."), status=500)
    return defaults.server_error(request)


def _problems(detail: Any, path: tuple[str, ...]) -> Iterator[str]:
    if isinstance(detail, dict):
        for name, inner in detail.items():
            yield from _problems(inner, path if name == "non_field_errors" else (*path, str(name)))
    elif isinstance(detail, list):
        for inner in detail:
            yield from _problems(inner, path)
    else:
        yield f"{'.'.join(path)}: {detail}".removeprefix(": ")
