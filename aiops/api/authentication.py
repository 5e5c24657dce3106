from typing import Any

from django.contrib.auth.models import AnonymousUser
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework.authentication import TokenAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.permissions import BasePermission
from rest_framework.request import Request

from aiops.core.roles import Actor
from aiops.core.tokens import find_token
from incidents.catalog.access import actor_for_token


class BearerAuthentication(TokenAuthentication):
    keyword = "Bearer"

    def authenticate_credentials(self, key: str) -> tuple[Any, Actor]:
        token = find_token(key)
        if token is None:
            raise AuthenticationFailed("The API token is unknown or has expired.")
        return token.user or AnonymousUser(), actor_for_token(token)


class BearerScheme(OpenApiAuthenticationExtension):
    target_class = BearerAuthentication
    name = "apiToken"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


class HasToken(BasePermission):
    """Roles and teams are checked by the function that each view calls."""

    def has_permission(self, request: Request, view: Any) -> bool:
        return isinstance(request.auth, Actor)


def actor_of(request: Request) -> Actor:
    assert isinstance(request.auth, Actor)
    return request.auth
