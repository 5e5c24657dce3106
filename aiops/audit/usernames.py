"""The audit log goes by name, so no user may pass for a part of the product."""

import unicodedata
from functools import cache

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from django.utils.translation import override

from aiops.core import language

# With the built-in actors, whatever the audit log, evidence or a pause names as having acted.
_OTHERS = (
    "single sign-on",
    "unknown name",
    "token",
    "restore",
    "discovery",
    "starter library",
    "Alertmanager",
)
# Digits, and Cyrillic, Greek and Latin letters, with the letters that they look like.
_LOOK_ALIKES = str.maketrans(
    "0135iıавгеіјкмнорстухѕԁӏүαβγεικμνορτυχɡ",
    "olesllabreljkmhopctyxsdlyabyelkmvoptyxg",
)


def is_reserved(username: str) -> bool:
    ours = _skeleton(username)
    return any(_alike(ours, name) for name in _reserved())


@cache
def _reserved() -> set[str]:
    """Pages show the built-in actors in their reader's language."""
    names = {*_OTHERS, *language.BUILT_IN_ACTORS}
    for code, _title in language.LANGUAGES:
        with override(code):
            names |= set(map(language.actor_name, language.BUILT_IN_ACTORS))
    return set(map(_skeleton, names))


def validate_username(username: str) -> None:
    if is_reserved(username):
        raise ValidationError(
            _("In the audit log, %(name)s would pass for a part of AIOps. Choose another name."),
            params={"name": username},
        )


def audited_name(username: str) -> str:
    """A user cannot be renamed, so one who has such a name already is marked."""
    return f"user {username}" if is_reserved(username) else username


def _skeleton(name: str) -> str:
    letters = unicodedata.normalize("NFKD", name).casefold().translate(_LOOK_ALIKES)
    # A Hangul filler is a letter that shows nothing.
    shown = (letter for letter in letters if letter.isalnum() and letter not in "\u115f\u1160")
    return "".join(shown).replace("rn", "m")


def _alike(name: str, reserved: str) -> bool:
    """No table has all look-alikes, so a few letters of any other script count as one."""
    if len(name) != len(reserved):
        return False
    odd = [ours for ours, theirs in zip(name, reserved, strict=True) if ours != theirs]
    return len(odd) * 2 < len(name) and not any(letter.isascii() for letter in odd)
