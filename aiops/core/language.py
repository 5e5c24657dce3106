"""Languages and time zones.

Text that is made as it is shown follows its reader: mark it with Django's `gettext`. Text that is
stored is in the site's language, whoever caused it: write it with `recorded`.
"""

import gettext
import time
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from pathlib import Path
from zoneinfo import ZoneInfo, available_timezones

from django.apps import apps
from django.core.exceptions import ValidationError
from django.db.models import Model, TextChoices
from django.utils import translation
from django.utils.functional import Promise, lazy
from django.utils.translation import gettext as _

LOCALE_DIR = Path(__file__).resolve().parents[1] / "locale"
LANGUAGES = [("en", "English"), ("zh-hans", "简体中文")]
# Contexts in the catalogue, of words that are stored in English and translated as they are shown.
ACTOR, FAILURE_MODE = "actor", "failure mode"
BUILT_IN_ACTORS = (
    *("agent", "alert", "catalogue", "command line", "investigation", "look", "plan", "planner"),
    *("ranker", "system", "triage", "verification"),
)
_FRESH_SECONDS = 5


@dataclass
class _Site:
    """This process's copy of `LocaleSettings`, so that making a sentence costs no query."""

    language: str = "en"
    time_zone: str = "UTC"
    fresh_until: float = 0


site = _Site()


def adopt(language: str, time_zone: str) -> None:
    site.language, site.time_zone = language, time_zone
    site.fresh_until = time.monotonic() + _FRESH_SECONDS


def refresh(*, force: bool = False) -> None:
    """Read the site's settings, unless that has just been done. Each way in calls it."""
    if force or time.monotonic() >= site.fresh_until:
        stored = apps.get_model("core", "LocaleSettings").load()
        adopt(stored.language, stored.time_zone)


def in_language(language: str = "") -> AbstractContextManager[None]:
    """Inside, `gettext` speaks this language; without one, the site's."""
    return translation.override(language or site.language)


def recorded(message: str, /, **values: object) -> str:
    """A sentence to be stored, in the site's language. It has `%(name)s` placeholders."""
    for name, value in values.items():
        if isinstance(value, Promise | Model):
            with in_language():
                values[name] = str(value)
    text = _catalogue(site.language).gettext(message)
    return text % values if values else text


def captioned(label: object, text: object) -> str:
    """`label: text` for the present reader, or the label alone."""
    return _("%(label)s: %(text)s") % {"label": label, "text": text} if text else str(label)


def labelled(label: object, text: str) -> str:
    """The same, to be stored."""
    with in_language():
        return captioned(label, text)


def clauses(first: str, rest: str) -> str:
    """A sentence to be stored: `first`, which has no full stop, and perhaps `rest`, which has."""
    if rest:
        return recorded("%(first)s; %(rest)s", first=first, rest=rest)
    return recorded("%(first)s.", first=first)


def _term(choice: TextChoices) -> str:
    """A choice inside a sentence. English uses its value, which is the word that the API uses."""
    return choice.value if translation.get_language() == "en" else str(choice.label)


term = lazy(_term, str)


def failure_mode_name(mode: str) -> str:
    """A built-in one in the reader's language. Decisions compare it, so it is stored as is."""
    return translation.pgettext(FAILURE_MODE, mode)


def recorded_failure_mode(mode: str) -> str:
    """The same, for a sentence or a name that is to be stored."""
    return _catalogue(site.language).pgettext(FAILURE_MODE, mode)


def actor_name(name: str) -> str:
    """A part of the product in the reader's language. A person's name stays as it is."""
    return translation.pgettext(ACTOR, name) if name in BUILT_IN_ACTORS else name


def site_time(moment: datetime) -> str:
    """For cards and stored text, which have no one reader."""
    return f"{moment.astimezone(ZoneInfo(site.time_zone)):%Y-%m-%d %H:%M %Z}"


@cache
def time_zones() -> frozenset[str]:
    return frozenset(available_timezones() - {"localtime", "Factory"})


def validate_time_zone(name: str) -> None:
    if name not in time_zones():
        message = _("%(name)r is not a time zone; write it as Asia/Shanghai or UTC.")
        raise ValidationError(message % {"name": name})


@cache
def _catalogue(language: str) -> gettext.NullTranslations:
    # Not through Django, which is slower, and which `aiops rank` does not set up.
    locale = translation.to_locale(language)
    return gettext.translation("django", LOCALE_DIR, [locale], fallback=True)
