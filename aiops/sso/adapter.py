"""django-allauth speaks the protocol. Its own ways to sign up and to join accounts never run."""

import logging
from datetime import timedelta
from typing import Any, NoReturn

from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from django.conf import settings
from django.contrib import auth
from django.http import HttpRequest
from django.shortcuts import redirect
from django.utils.translation import gettext as _

from aiops.core.errors import RefusedError
from aiops.sso import admission
from aiops.sso.session import Session
from aiops.sso.views import turned_away

logger = logging.getLogger(__name__)

# So long, at most, does a person stay logged in after the provider has dropped them.
SESSION_LENGTH = timedelta(hours=12)


class Adapter(DefaultSocialAccountAdapter):
    def get_requests_session(self) -> Session:
        return Session()

    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> NoReturn:
        given = sociallogin.account.extra_data
        token, subject = given.get("id_token"), sociallogin.account.uid
        if not token or str(token.get("sub")) != subject:
            self.on_authentication_error(request, None, "no ID token for this subject")
        claims = given.get("userinfo", {}) | token
        try:
            user = admission.admit(token["iss"], subject, claims)
        except RefusedError as error:
            context = {"name": admission.name_in(claims), "groups": admission.groups_in(claims)}
            raise ImmediateHttpResponse(turned_away(request, str(error), 403, context)) from None
        auth.login(request, user, "aiops.accounts.access.RoleBackend")
        # As a number of seconds, it would start again whenever the session is saved.
        request.session.set_expiry(SESSION_LENGTH)
        after = sociallogin.get_redirect_url(request) or settings.LOGIN_REDIRECT_URL
        raise ImmediateHttpResponse(redirect(after))

    def on_authentication_error(
        self, request: HttpRequest, provider: Any, error: Any = None, **details: Any
    ) -> NoReturn:
        logger.warning("Single sign-on failed: %s", details.get("exception") or error)
        message = _("The login was cancelled, took too long or was refused. Try again.")
        raise ImmediateHttpResponse(turned_away(request, message, 401))
