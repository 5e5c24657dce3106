"""A form on a page of its own, and a button that needs none."""

from collections.abc import Callable
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse

from aiops.commands.base import Command
from aiops.core.errors import ForbiddenError, NotFoundError, RefusedError


def typed(request: Any) -> Any:
    return request.POST if request.method == "POST" else None


def ask(
    request: Any, command: type[Command], form: forms.Form, run: Callable[[Any], str], back: str
) -> HttpResponse:
    """`run` takes the command, and gives the sentence that says it is done."""
    status = 400 if form.is_bound else 200
    if form.is_valid():
        try:
            messages.success(request, run(command.parse(form.cleaned_data)))
            return redirect(back)
        except RefusedError as error:
            form.add_error(None, str(error))
            status = error.http_status
    context = {"label": command.label, "about": command.about, "form": form, "back": back}
    return TemplateResponse(request, "console/command.html", context, status=status)


def do(request: Any, run: Callable[[], str], back: str) -> HttpResponse:
    try:
        messages.success(request, run())
    except (ForbiddenError, NotFoundError):
        raise
    except RefusedError as error:
        messages.error(request, str(error))
    return redirect(back)
