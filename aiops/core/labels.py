"""Makes the names and help texts of the project's models translatable, so that none is missed."""

from typing import Any

from django.db.models import Model
from django.utils import translation
from django.utils.translation import gettext_lazy

PACKAGES = ("aiops", "incidents", "learning", "remediation", "runbooks")


def is_ours(thing: type) -> bool:
    return thing.__module__.partition(".")[0] in PACKAGES


def labels_of(model: type[Model]) -> list[tuple[Any, str]]:
    """Each label as its owner and the name of its attribute."""
    options = model._meta
    fields = [*options.local_fields, *options.local_many_to_many]
    labels: list[tuple[Any, str]] = [(options, "verbose_name"), (options, "verbose_name_plural")]
    labels += [(field, name) for field in fields for name in ("verbose_name", "help_text")]
    return [(owner, name) for owner, name in labels if getattr(owner, name)]


def translate_labels(sender: type[Model], **_: Any) -> None:
    if is_ours(sender) and not sender._meta.auto_created:
        with translation.override(None):
            for owner, name in labels_of(sender):
                setattr(owner, name, gettext_lazy(str(getattr(owner, name))))
