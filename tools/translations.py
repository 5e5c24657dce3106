"""Brings the catalogues up to date with the source, and lists what is still to be translated.

python -m tools.translations

It runs Django's `makemessages` and `compilemessages`, which need GNU gettext.
"""

import os
import re
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from shutil import copytree, ignore_patterns
from tempfile import TemporaryDirectory
from typing import Any

import django
import polib
from django.core.management import call_command
from django.core.management.commands import makemessages
from django.test import override_settings
from django.utils.translation import to_locale

from aiops.core.labels import PACKAGES
from aiops.core.language import LANGUAGES, LOCALE_DIR
from incidents.investigation.look.signs import COMMAND, OPTIONAL, PLACEHOLDER

ROOT = LOCALE_DIR.parents[1]
CATALOGUES = [
    LOCALE_DIR / to_locale(code) / "LC_MESSAGES" / "django.po"
    for code, _name in LANGUAGES
    if code != "en"
]
_PLACEHOLDER = re.compile(r"%(?:\(\w+\))?[+\d.]*[dfgrs%]|\$?\{[\w.():*/ -]*\}")


class MakeMessages(makemessages.Command):
    """Django's, which also takes `recorded(...)` and the texts that carry no mark."""

    xgettext_options = [*makemessages.Command.xgettext_options, "--keyword=recorded"]
    msgmerge_options = [*makemessages.Command.msgmerge_options, "--no-fuzzy-matching"]
    msguniq_options = [*makemessages.Command.msguniq_options, "--sort-output"]

    def process_locale_dir(self, locale_dir: str, files: list[Any]) -> None:
        # It imports models, so it has to wait until Django is set up.
        from tools.texts import unmarked_texts

        super().process_locale_dir(locale_dir, files)
        with Path(locale_dir, "django.pot").open("a", encoding="utf-8") as template:
            for (message, context), place in unmarked_texts().items():
                where = [(place.replace(" ", "_"), "")]
                entry = polib.POEntry(msgid=message, msgctxt=context or None, occurrences=where)
                template.write(f"\n{entry}")


@contextmanager
def _copy_of_source() -> Iterator[Path]:
    """Django's commands take all that is under the working folder, and write beside templates."""
    with TemporaryDirectory() as folder, chdir(folder):
        for name in (*PACKAGES, "templates"):
            copytree(ROOT / name, name, ignore=ignore_patterns("__pycache__", "static", "*.mo"))
        locales = LOCALE_DIR.relative_to(ROOT).resolve()
        with override_settings(LOCALE_PATHS=[str(locales)]):
            yield locales


def updated(path: Path) -> polib.POFile:
    """The catalogue, with an entry for each text in the source and for no other."""
    with _copy_of_source() as locales:
        call_command(MakeMessages(), all=True, no_obsolete=True, add_location="file", verbosity=0)
        catalogue = polib.pofile(str(locales / path.relative_to(LOCALE_DIR)), wrapwidth=100)
    # xgettext takes the separator in `_(" ".join(words))` for a text.
    catalogue[:] = [entry for entry in catalogue if entry.msgid.strip()]
    catalogue.metadata.pop("POT-Creation-Date", None)
    return catalogue


def may_stay_english(entry: polib.POEntry) -> bool:
    """Whoever adds an integration need not know another language, nor touch the catalogue."""
    return all(place.startswith("aiops/integrations/") for place, _line in entry.occurrences)


def problems(catalogue: polib.POFile) -> list[str]:
    found = []
    for entry in catalogue:
        where = f"{entry.occurrences[0][0]}: {entry.msgid!r}"
        if not (wording := entry.msgstr or entry.msgstr_plural.get(0, "")):
            found += [] if may_stay_english(entry) else [f"Not translated, in {where}"]
        elif _placeholders(wording) != _placeholders(entry.msgid_plural or entry.msgid):
            found.append(f"Other placeholders, in {where}")
        elif any(place.endswith("signs.yaml") for place, _line in entry.occurrences):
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
        left += problems(catalogue)
        for entry in filter(may_stay_english, catalogue.untranslated_entries()):
            print(f"Stays in English, in {entry.occurrences[0][0]}: {entry.msgid!r}")
    print("\n".join(left) or "All that has to be translated is.")
    with chdir(LOCALE_DIR):
        call_command("compilemessages", verbosity=0)
    return bool(left)


if __name__ == "__main__":
    raise SystemExit(main())
