"""What every page of the console has: a login, an actor and the navigation."""

from collections.abc import Callable
from functools import wraps
from http import HTTPStatus
from typing import Any, TypeVar

from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.db.models import Model, QuerySet
from django.http import Http404, HttpResponse
from django.template.response import TemplateResponse
from django.views.decorators.cache import never_cache
from django_htmx.http import HttpResponseClientRedirect

from aiops.accounts.access import actor_for
from aiops.audit import meanwhile
from aiops.console.navigation import navigation
from aiops.console.submissions.stale import opened_at
from aiops.core.errors import ForbiddenError, NotFoundError
from aiops.queries.base import NoSuchRowError

View = Callable[..., HttpResponse]
Row = TypeVar("Row", bound=Model)


def page(view: View) -> View:
    """The view gets the actor after the request."""

    @wraps(view)
    def guarded(request: Any, **arguments: Any) -> HttpResponse:
        if not request.user.is_authenticated:
            if request.htmx:
                login = redirect_to_login(request.htmx.current_url_abs_path or "/")
                return HttpResponseClientRedirect(login.url)
            return redirect_to_login(request.get_full_path())
        actor = actor_for(request.user)
        try:
            response = view(request, actor, **arguments)
        except ForbiddenError as error:
            raise PermissionDenied(str(error)) from None
        except NotFoundError as error:
            response = _gone(request, error)
        if isinstance(response, TemplateResponse):
            frame = {"actor": actor, "navigation": navigation(request.path, actor)}
            response.context_data = frame | (response.context_data or {})
        return response

    return never_cache(guarded)


def _gone(request: Any, error: NotFoundError) -> HttpResponse:
    """If it was there when the page was drawn, say who deleted it."""
    if isinstance(error, NoSuchRowError) and (since := opened_at(request)):
        deletion = meanwhile.deletion_of(error.model, since, **error.lookup)
        if deletion:
            return TemplateResponse(
                request, "console/gone.html", {"deletion": deletion}, status=HTTPStatus.CONFLICT
            )
    raise Http404(str(error)) from None


class Newest(list[Row]):
    """The newest rows, or those before an id. Nothing is counted, so size costs nothing."""

    def __init__(self, rows: QuerySet[Row], size: int, before: str = "") -> None:
        if before.isdecimal() and len(before) < 19:
            rows = rows.filter(pk__lt=int(before))
        found = list(rows.order_by("-pk")[: size + 1])
        super().__init__(found[:size])
        self.has_more = len(found) > size
        self.last_id = self[-1].pk if self else None
