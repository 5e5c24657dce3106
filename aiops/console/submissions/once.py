"""A form that is sent again gets the answer that it got the first time, and its view does not run.

Django masks the CSRF token anew for each page, so the token tells one opening of a form from the
next. A page that stays open to send many requests also numbers its rounds: see `forms.js`.
"""

import base64
import hashlib
import hmac
import json
import zlib
from collections.abc import Callable
from http import HTTPStatus
from typing import Any

from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings
from django.db import connection
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views import csrf

from aiops.accounts.models import Submission
from aiops.console.locale import FOR_PROGRAMS
from aiops.console.request_size import exceeded_limit
from aiops.console.submissions.turns import still_working, turn
from aiops.core import clock
from aiops.core.secrets import derive_key, hash_token

_View = Callable[[HttpRequest], HttpResponse]
_READS = ("SELECT", "SET", "SAVEPOINT", "RELEASE", "ROLLBACK")


def answer_once(get_response: _View) -> _View:
    """It stands outside the session's middleware, since the first request may end the session."""

    def middleware(request: HttpRequest) -> HttpResponse:
        is_form = request.method == "POST" and not request.path.startswith(FOR_PROGRAMS)
        if not is_form or exceeded_limit(request) or "csrfmiddlewaretoken" not in request.POST:
            return get_response(request)
        page, key = hash_token(request.POST["csrfmiddlewaretoken"]), _key(request)
        cipher = Fernet(base64.urlsafe_b64encode(key))
        with turn(hash_token(key.hex())) as came:
            if not came:
                return still_working(request)
            if earlier := _earlier_answer(request, page, cipher):
                return earlier
            response, wrote = _run(get_response, request)
            if wrote and response.status_code < HTTPStatus.BAD_REQUEST and not response.streaming:
                answer = cipher.encrypt(_packed(request, response)).decode()
                Submission.objects.update_or_create(
                    page=page, defaults={"answer": answer, "at": clock.now()}
                )
            return response

    return middleware


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    """Logging in changes the token, so a login page in another tab has an old one."""
    if request.path == reverse("console:login") and request.user.is_authenticated:
        return redirect(settings.LOGIN_REDIRECT_URL)
    return csrf.csrf_failure(request, reason)


def _key(request: HttpRequest) -> bytes:
    """An answer may show a new token, so only the very same request can decrypt it."""
    files = []
    for name, uploads in request.FILES.lists():
        for upload in uploads:
            content: Any = upload.file
            files.append([name, upload.name, hashlib.file_digest(content, "sha256").hexdigest()])
            upload.seek(0)
    headers = [request.headers.get(name) for name in ("X-Round", "HX-Request")]
    sent = [request.get_full_path(), headers, sorted(request.POST.lists()), files]
    return hmac.digest(derive_key("submissions"), json.dumps(sent).encode(), "sha256")


def _run(view: _View, request: HttpRequest) -> tuple[HttpResponse, bool]:
    """With whether it wrote anything. A preview, or a form with a mistake, can just run again."""
    wrote = False

    def watch(execute: Any, sql: Any, *rest: Any) -> Any:
        nonlocal wrote
        wrote = wrote or not str(sql).lstrip("( \n").startswith(_READS)
        return execute(sql, *rest)

    with connection.execute_wrapper(watch):
        response = view(request)
    return response, wrote


def _packed(request: HttpRequest, response: HttpResponse) -> bytes:
    sessions = [request.COOKIES.get(settings.SESSION_COOKIE_NAME)]
    if renewed := response.cookies.get(settings.SESSION_COOKIE_NAME):
        sessions.append(renewed.value or None)
    answer = {
        "sessions": sessions,
        "status": response.status_code,
        "headers": dict(response.headers),
        "cookies": [cookie.OutputString() for cookie in response.cookies.values()],
        "content": response.content.decode("latin-1"),
    }
    return zlib.compress(json.dumps(answer).encode())


def _earlier_answer(request: HttpRequest, page: str, cipher: Fernet) -> HttpResponse | None:
    stored = Submission.objects.filter(page=page).values_list("answer", flat=True).first()
    try:
        answer = json.loads(zlib.decompress(cipher.decrypt(stored or "")))
    except InvalidToken:
        return None
    # Not for whoever has the browser after a logout.
    if request.COOKIES.get(settings.SESSION_COOKIE_NAME) not in answer["sessions"]:
        return None
    response = HttpResponse(
        answer["content"].encode("latin-1"), status=answer["status"], headers=answer["headers"]
    )
    for cookie in answer["cookies"]:
        response.cookies.load(cookie)
    return response
