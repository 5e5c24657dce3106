"""A secret that was typed outlives an error elsewhere in its form.

It goes back to the browser encrypted for this session and address, and its field shows dots.
A secret's field is one whose widget has `render_value = False`, as Django's `PasswordInput` has.
"""

import base64
import json
import re
from collections.abc import Iterable
from typing import Any

from cryptography.fernet import Fernet, InvalidToken
from django import forms
from django.http import HttpRequest

from aiops.core.secrets import derive_key

FIELD = "kept_secrets"
DOTS = "•" * 12


def keep(request: HttpRequest, shown: Iterable[forms.BaseForm]) -> str:
    """Put dots into the fields, and return what they stand for."""
    kept = {}
    for form in shown:
        for bound in form if form.is_bound else ():
            widget: Any = bound.field.widget
            # Whoever finds the page open must not be able to change the password with it.
            proves_identity = widget.attrs.get("autocomplete") == "current-password"
            is_secret = not getattr(widget, "render_value", True) and not proves_identity
            # One that is itself wrong cannot be mended unseen.
            if is_secret and bound.data and not bound.errors:
                kept[bound.html_name] = bound.data
                widget.format_value = lambda value: DOTS
                widget.attrs["data-kept"] = True
    return _cipher(request).encrypt(json.dumps(kept).encode()).decode() if kept else ""


def restore(request: Any) -> None:
    if FIELD not in request.POST:
        return
    sent = request.POST.copy()
    try:
        kept = json.loads(_cipher(request).decrypt(sent[FIELD].encode()))
    except InvalidToken:
        # The dots must not be stored as the secret.
        kept = {name: "" for name in sent if DOTS in sent[name]}
    for name in kept.keys() & sent.keys():
        sent[name] = kept[name].join(re.split("•+", sent[name], maxsplit=1))
    request.POST = sent


def _cipher(request: HttpRequest) -> Fernet:
    key = derive_key(f"typed secrets {request.session.session_key} {request.path}")
    return Fernet(base64.urlsafe_b64encode(key))
