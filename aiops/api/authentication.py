from typing import Any, NamedTuple

from django.contrib.auth.models import AnonymousUser
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework.authentication import TokenAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.permissions import SAFE_METHODS, BasePermission
from rest_framework.request import Request

from aiops.accounts.access import actor_for_token
from aiops.accounts.access_hold import require_released
from aiops.accounts.scopes import TokenScope, require_scope
from aiops.accounts.tokens import find_token
from aiops.core.errors import ForbiddenError
from aiops.core.roles import Actor
from aiops.sso.admission import require_vouched

# The scopes for reading and for writing, by the first part of a path. A part that is not listed
# is open only to tokens without scopes.
_INCIDENTS = "incidents:read", "incidents:write"
_RUNBOOKS = "runbooks:read", "runbooks:write"
_SCOPES = {
    **dict.fromkeys(["incidents", "alerts", "known-issues", "needs-me", "insights"], _INCIDENTS),
    **dict.fromkeys(["approvals", "remediation"], ("remediation:write",) * 2),
    **dict.fromkeys(["services", "tools", "evaluations", "digests"], _INCIDENTS),
    **dict.fromkeys(["silences", "hand-over", "follow-ups"], _INCIDENTS),
    "runbooks": _RUNBOOKS,
    "runbook-versions": _RUNBOOKS,
    **dict.fromkeys(["schedules", "routes", "on-call", "my"], ("oncall:read", "oncall:write")),
    "calendar": ("calendar:read",) * 2,
    "changes": ("changes:write",) * 2,
    "connections": ("connections:write",) * 2,
    "coverage": ("incidents:read", "connections:write"),
    "knowledge": ("knowledge:read", "knowledge:write"),
    "audit": ("audit:read",) * 2,
    "metrics": ("metrics:read",) * 2,
}


def scope_for(method: str, path: str) -> str:
    part = path.removeprefix("/api/v1").split("/")[1]
    return _SCOPES.get(part, (part, part))[method not in SAFE_METHODS]


class Bearer(NamedTuple):
    actor: Actor
    scopes: list[str]


class BearerAuthentication(TokenAuthentication):
    keyword = "Bearer"

    def authenticate_credentials(self, key: str) -> tuple[Any, Bearer]:
        token = find_token(key)
        if token is None:
            raise AuthenticationFailed("The API token is unknown or has expired.")
        try:
            require_released(token)
            if token.user:
                require_vouched(token.user)
        except ForbiddenError as error:
            raise AuthenticationFailed(str(error)) from None
        return token.user or AnonymousUser(), Bearer(actor_for_token(token), token.scopes)


class CalendarAuthentication(BearerAuthentication):
    """A calendar app can only put its token in the address, which other tokens may not be in."""

    def authenticate(self, request: Request) -> tuple[Any, Bearer] | None:
        if not (key := request.query_params.get("token")):
            return super().authenticate(request)
        user, bearer = self.authenticate_credentials(key)
        if bearer.scopes != [TokenScope.CALENDAR]:
            raise AuthenticationFailed("Only a token with just the scope calendar:read goes here.")
        return user, bearer


class BearerScheme(OpenApiAuthenticationExtension):
    target_class = BearerAuthentication
    name = "apiToken"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


class CalendarScheme(BearerScheme):
    target_class = CalendarAuthentication
    name = "calendarToken"


class HasToken(BasePermission):
    """Roles and teams are checked by the function that each view calls."""

    def has_permission(self, request: Request, view: Any) -> bool:
        if not isinstance(request.auth, Bearer):
            return False
        require_scope(request.auth.scopes, scope_for(request.method or "", request.path_info))
        return True


def actor_of(request: Request) -> Actor:
    assert isinstance(request.auth, Bearer)
    return request.auth.actor
