"""A form on a page of its own, and a button that needs none."""

from collections.abc import Callable
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect

from aiops.commands.base import Command
from aiops.console.forms import run_form
from aiops.core.errors import ForbiddenError, NotFoundError, RefusedError


def typed(request: Any) -> Any:
    return request.POST if request.method == "POST" else None


def ask(
    request: Any, command: type[Command], form: forms.Form, run: Callable[[Any], str], back: str
) -> HttpResponse:
    """`run` takes the command, and gives the sentence that says it is done."""

    def done(it: Any) -> HttpResponse:
        messages.success(request, run(it))
        return redirect(back)

    return run_form(request, command, form, None, back, done)


def do(request: Any, run: Callable[[], str], back: str) -> HttpResponse:
    try:
        messages.success(request, run())
    except (ForbiddenError, NotFoundError):
        raise
    except RefusedError as error:
        messages.error(request, str(error))
    return redirect(back)
