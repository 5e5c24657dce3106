import logging

from django.conf import settings
from django.contrib.auth.forms import AuthenticationForm
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from aiops.accounts.logins import record_refused_login
from aiops.connectors import web_threads
from aiops.core.types import JsonObject

logger = logging.getLogger(__name__)


@never_cache
@require_GET
def through_provider(request: HttpRequest, step: str, provider_id: str) -> HttpResponse:
    from allauth.socialaccount.providers.openid_connect import views as allauth

    if not provider_name():
        raise Http404
    try:
        web_threads.take_place(web_threads.LOGINS)
        return getattr(allauth, step)(request, provider_id)
    except (OSError, KeyError, web_threads.BusyError) as error:
        # The errors of `requests`, and a discovery document that lacks an endpoint.
        logger.warning("The OpenID Connect provider cannot be used: %r", error)
        message = _("The login provider does not answer. A local account's password still works.")
        return turned_away(request, message, 503)


def turned_away(
    request: HttpRequest, message: str, status: int, person: JsonObject | None = None
) -> HttpResponse:
    if person:
        record_refused_login(request, person)
    context = {"form": AuthenticationForm(), "refusal": message}
    return render(request, "console/login.html", context, status=status)


def provider_name() -> str:
    apps = settings.SOCIALACCOUNT_PROVIDERS["openid_connect"]["APPS"]
    return apps[0]["name"] if apps else ""
