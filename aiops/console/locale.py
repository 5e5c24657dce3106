"""Serves each page in its reader's language and time zone."""

from collections.abc import Callable
from contextlib import suppress
from urllib.parse import unquote

from django.db import OperationalError
from django.http import HttpRequest, HttpResponse
from django.utils import timezone, translation
from django.utils.cache import patch_vary_headers
from django.utils.translation.trans_real import parse_accept_lang_header

from aiops.accounts.models import Preferences
from aiops.core import language

# A script on each page sets it to the browser's zone.
TIME_ZONE_COOKIE = "time_zone"
FOR_PROGRAMS = ("/api/", "/metrics", "/healthz", "/readyz")


class LocaleMiddleware:
    """The user's choice comes first, then the browser's, then the site's."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        if request.path.startswith(FOR_PROGRAMS):
            if request.method not in ("GET", "HEAD"):
                # A write is recorded in the site's language. An outage is the view's to report.
                with suppress(OperationalError):
                    language.refresh()
            return self.get_response(request)
        language.refresh(force=True)
        chosen = Preferences.of(request.user.pk)
        code = chosen.language or _browser_language(request) or language.site.language
        zone = chosen.time_zone or _browser_zone(request) or language.site.time_zone
        with translation.override(code), timezone.override(zone):
            response = self.get_response(request)
        response.headers.setdefault("Content-Language", code)
        patch_vary_headers(response, ["Accept-Language"])
        return response


def _browser_language(request: HttpRequest) -> str:
    for code, _ in parse_accept_lang_header(request.headers.get("Accept-Language", "")):
        with suppress(LookupError):
            return translation.get_supported_language_variant(code)
    return ""


def _browser_zone(request: HttpRequest) -> str:
    name = unquote(request.COOKIES.get(TIME_ZONE_COOKIE, ""))
    return name if name in language.time_zones() else ""
