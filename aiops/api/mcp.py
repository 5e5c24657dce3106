"""The MCP endpoint. The SDK takes a second to load, so that waits for the first assistant."""

from django.http import HttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework.permissions import BasePermission
from rest_framework.request import Request
from rest_framework.views import APIView

from aiops.api.parsers import MOST_BYTES, TooLargeError


class _HasAnyToken(BasePermission):
    """Each tool is a call of the API, which checks its role, teams and scopes."""

    def has_permission(self, request: Request, view: APIView) -> bool:
        return request.auth is not None


@extend_schema(exclude=True)
class Mcp(APIView):
    permission_classes = [_HasAnyToken]

    def post(self, request: Request) -> HttpResponse:
        from aiops.api import mcp_server

        if len(body := request._request.read(MOST_BYTES + 1)) > MOST_BYTES:
            raise TooLargeError
        return mcp_server.answer(request._request, body)
