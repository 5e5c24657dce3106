"""Brings the catalogues up to date with the source, and lists what is still to be translated.

python -m tools.translations
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import django
import polib
from django.utils.translation import to_locale

from aiops.core.language import LANGUAGES, LOCALE_DIR
from incidents.investigation.look.signs import COMMAND, OPTIONAL, PLACEHOLDER

CATALOGUES = [
    LOCALE_DIR / to_locale(code) / "LC_MESSAGES" / "django.po"
    for code, _name in LANGUAGES
    if code != "en"
]
_PLACEHOLDER = re.compile(r"%(?:\(\w+\))?[+\d.]*[dfgrs%]|\$?\{[\w.():*/ -]*\}")


def updated(path: Path) -> polib.POFile:
    """The catalogue, with an entry for each text in the source and for no other."""
    from tools.texts import all_texts

    catalogue = polib.pofile(str(path), wrapwidth=100)
    known = {(entry.msgctxt or "", entry.msgid): entry for entry in catalogue}
    catalogue.clear()
    for text, place in sorted(all_texts().items()):
        entry = polib.POEntry(
            msgid=text.message, msgctxt=text.context or None, occurrences=[(place, "")]
        )
        old = known.get((text.context, text.message))
        wording = translation_of(old) if old else ""
        if text.plural:
            # Chinese has one form.
            entry.msgid_plural, entry.msgstr_plural = text.plural, {0: wording}
        else:
            entry.msgstr = wording
        catalogue.append(entry)
    return catalogue


def translation_of(entry: polib.POEntry) -> str:
    return entry.msgstr or entry.msgstr_plural.get(0, "")


def problems(catalogue: polib.POFile) -> list[str]:
    found = []
    for entry in catalogue:
        where = f"{entry.occurrences[0][0]}: {entry.msgid!r}"
        if not (wording := translation_of(entry)):
            found.append(f"Not translated, in {where}")
        elif _placeholders(wording) != _placeholders(entry.msgid_plural or entry.msgid):
            found.append(f"Other placeholders, in {where}")
        elif entry.occurrences[0][0].endswith("signs.yaml"):
            found += [f"{each}, in {where}" for each in _sign_problems(entry.msgid, wording)]
    return found


def _sign_problems(message: str, wording: str) -> Iterator[str]:
    if _parts(wording) != _parts(message):
        yield "Other placeholders inside or outside [optional parts]"
    if sorted(COMMAND.findall(wording)) != sorted(COMMAND.findall(message)):
        yield "Other `commands`"
    # What a sign says is the first clause of a longer sentence.
    if wording.endswith((".", "。")) and not message.endswith("."):
        yield "A full stop too many"


def _parts(sign: str) -> list[list[tuple[str, str]]]:
    """The placeholders that are always said, and then those of each optional part, in any order."""
    always, *optional = (
        sorted(set(PLACEHOLDER.findall(part)))
        for part in (OPTIONAL.sub("", sign), *OPTIONAL.findall(sign))
    )
    return [always, *sorted(optional)]


def _placeholders(text: str) -> tuple[set[str], list[str]]:
    """Those with a name may move; the others have to keep their order."""
    found = _PLACEHOLDER.findall(text)
    return set(found), [each for each in found if re.match(r"%[^(%]", each)]


def main() -> int:
    # No database is asked, but the settings want an address and a key.
    os.environ.setdefault("DATABASE_URL", "postgresql:///unused")
    os.environ.setdefault("AIOPS_SECRET_KEY", "unused")
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "aiops.settings")
    django.setup()
    left = []
    for path in CATALOGUES:
        catalogue = updated(path)
        catalogue.save(str(path))
        catalogue.save_as_mofile(str(path.with_suffix(".mo")))
        left += problems(catalogue)
    print("\n".join(left) or "Everything is translated.")
    return bool(left)


if __name__ == "__main__":
    raise SystemExit(main())
