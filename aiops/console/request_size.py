"""Refuses a form or an upload by its stated length. Django would first write it all to disk."""

from collections.abc import Callable
from http import HTTPStatus

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

LARGEST_UPLOAD = 32 * 2**20

_View = Callable[[HttpRequest], HttpResponse]


def exceeded_limit(request: HttpRequest) -> int | None:
    has_files = request.content_type == "multipart/form-data"
    most = LARGEST_UPLOAD if has_files else settings.DATA_UPLOAD_MAX_MEMORY_SIZE
    length = str(request.META.get("CONTENT_LENGTH", ""))
    return most if length.isdecimal() and int(length) > most else None


def limit_request_size(get_response: _View) -> _View:
    def middleware(request: HttpRequest) -> HttpResponse:
        # The API reads no further than its own limits, and answers in JSON.
        if (most := exceeded_limit(request)) and not request.path.startswith("/api/"):
            cause = _("This is over %(size)s MB, and nothing was saved. Go back and send less.")
            return HttpResponse(
                cause % {"size": f"{most / 2**20:g}"},
                status=HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
                content_type="text/plain; charset=utf-8",
            )
        return get_response(request)

    return middleware
