"""A form does not overwrite what changed after it was opened.

A page notes what its Django forms and formsets showed. When one is sent, the page is asked for
again. If it would now show something else, nothing is saved, and the form comes back with both
people's changes. A form whose `initial` is no stored state sets `only_suggests`; one that would
overwrite a value which it does not show sets `replaces` to that value.
"""

import copy
from collections.abc import Callable
from contextlib import ExitStack
from datetime import datetime
from http import HTTPStatus
from typing import Any

from django import forms
from django.core import signing
from django.core.exceptions import NON_FIELD_ERRORS
from django.db.models import Model
from django.forms.formsets import BaseFormSet
from django.http import HttpRequest, HttpResponse, QueryDict
from django.template.response import TemplateResponse
from django.utils.datastructures import MultiValueDict
from django.utils.html import format_html
from django.utils.text import Truncator
from django.utils.translation import gettext as _

from aiops.audit import meanwhile
from aiops.console.locale import FOR_PROGRAMS
from aiops.console.submissions import kept_secrets
from aiops.console.submissions.merging import Merge, Part, merge_into, shown_in
from aiops.console.submissions.turns import still_working, turn
from aiops.core import clock
from aiops.core.types import JsonObject
from incidents.models import Incident

FIELD = "form_opened"
_TOKEN_INPUT = b'<input type="hidden" name="csrfmiddlewaretoken"'


def opened_at(request: HttpRequest) -> datetime | None:
    """When the page that sent this request was drawn."""
    opened = _opened(request)
    return datetime.fromisoformat(opened["at"]) if opened else None


class StaleFormMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: Any) -> HttpResponse:
        with ExitStack() as request.turns:
            return self.get_response(request)

    def process_view(self, request: Any, view: Any, args: Any, kwargs: Any) -> HttpResponse | None:
        if request.method != "POST" or request.path.startswith(FOR_PROGRAMS):
            return None
        kept_secrets.restore(request)
        opened = _opened(request)
        if not opened or not opened["shown"] or opened["path"] != request.path:
            return None
        # Of two people who save at the same moment, the second must see the first one's change.
        if not request.turns.enter_context(turn(request.path)):
            return still_working(request)
        query = QueryDict(opened["query"])
        page = view(_as_get(request, query), *args, **kwargs)
        if not isinstance(page, TemplateResponse) or page.status_code != HTTPStatus.OK:
            return page
        parts, merge = _parts(page), Merge(request.POST.copy())
        sent = {key: part for key, part in parts.items() if _was_sent(part, parts, request.POST)}
        for key, part in sent.items():
            merge_into(merge, part, opened["shown"].get(key, {}), request.POST)
        if not merge.is_stale:
            return None
        request.reopened = _note(request, parts, query)
        for part in sent.values():
            _bind(part, merge.data)
        form = next(
            it for it in [*sent.values(), *parts.values()] if isinstance(it, forms.BaseForm)
        )
        told = _explanation(page, form, merge, datetime.fromisoformat(opened["at"]))
        for error in *told, *form.errors.pop(NON_FIELD_ERRORS, ()):
            form.add_error(None, error)
        page.status_code = HTTPStatus.CONFLICT
        return page

    def process_template_response(self, request: Any, page: TemplateResponse) -> TemplateResponse:
        if not request.user.is_authenticated or not isinstance(page, TemplateResponse):
            return page
        parts = _parts(page)
        kept = kept_secrets.keep(
            request, [p for p in parts.values() if isinstance(p, forms.BaseForm)]
        )

        def add_fields(page: TemplateResponse) -> None:
            if _TOKEN_INPUT in page.content:
                hidden = {FIELD: _note_for(request, parts), kept_secrets.FIELD: kept}
                inputs = "".join(
                    format_html('<input type="hidden" name="{}" value="{}">', name, value)
                    for name, value in hidden.items()
                    if value
                )
                page.content = page.content.replace(_TOKEN_INPUT, inputs.encode() + _TOKEN_INPUT)

        page.add_post_render_callback(add_fields)
        return page


def _opened(request: HttpRequest) -> JsonObject | None:
    try:
        return signing.loads(getattr(request, "sent", request.POST).get(FIELD, ""), salt=FIELD)
    except signing.BadSignature:
        return None


def _note_for(request: Any, parts: dict[str, Part]) -> str:
    if request.method != "POST":
        return _note(request, parts, request.GET)
    if hasattr(request, "reopened"):
        return request.reopened
    # A form that comes back with a mistake is as old as it was.
    return request.POST[FIELD] if _opened(request) else _note(request, {}, request.GET)


def _note(request: HttpRequest, parts: dict[str, Part], query: QueryDict) -> str:
    shown = {
        key: shown_in(part, query)
        for key, part in parts.items()
        if not part.is_bound and not getattr(part, "only_suggests", False)
    }
    # A formset with no rows counts too: it may have gained one.
    if not any(shown.values()):
        shown = {}
    opened = {"at": clock.now().isoformat(), "path": request.path, "shown": shown}
    opened["query"] = query.urlencode() if shown else ""
    return signing.dumps(opened, salt=FIELD, compress=True)


def _parts(page: TemplateResponse) -> dict[str, Part]:
    context = page.context_data or {}
    if "adminform" in context:
        inlines = [
            it for it in context.get("inline_admin_formsets", ()) if it.has_change_permission
        ]
        return {"": context["adminform"].form} | {it.formset.prefix: it.formset for it in inlines}
    return {key: it for key, it in context.items() if isinstance(it, forms.BaseForm | BaseFormSet)}


def _was_sent(part: Part, parts: dict[str, Part], sent: QueryDict) -> bool:
    if isinstance(part, BaseFormSet):
        return part.add_prefix("TOTAL_FORMS") in sent
    alone = sum(isinstance(it, forms.BaseForm) for it in parts.values()) == 1
    return alone or any(bound.html_name in sent for bound in part)


def _as_get(request: Any, query: QueryDict) -> HttpRequest:
    again = copy.copy(request)
    again.method, again.GET, again.POST, again._files = "GET", query, QueryDict(), MultiValueDict()
    # A form's fields may depend on what was chosen in it.
    again.sent = request.POST
    return again


def _bind(part: Any, data: QueryDict) -> None:
    part.data, part.is_bound, part._errors = data, True, None
    if isinstance(part, BaseFormSet):
        for drawn in ("forms", "management_form"):
            vars(part).pop(drawn, None)


def _explanation(
    page: TemplateResponse, form: forms.BaseForm, merge: Merge, since: datetime
) -> list[str]:
    context = page.context_data or {}
    about = [getattr(form, "instance", None), getattr(form, "subject", None), *context.values()]
    rows = [it for it in about if isinstance(it, Model)]
    happened = meanwhile.of_rows(rows, since) or [
        sentence
        for incident in {row.pk for row in rows if isinstance(row, Incident)}
        for sentence in meanwhile.of_incident(incident, since)
    ]
    clashes = [
        _("%(field)s is now “%(value)s”. Sending the form again replaces that with yours.")
        % {"field": label, "value": Truncator(value).chars(2000)}
        for label, value in merge.clashes
    ]
    return [
        _(
            "This changed after you opened the form, so nothing was saved. What you typed is "
            "still here, together with the other changes. Check it, and send it again."
        ),
        *happened,
        *clashes,
    ]
