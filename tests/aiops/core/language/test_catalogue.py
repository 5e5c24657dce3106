"""If one of these fails, run `python -m tools.translations`, and translate what it lists."""

import re
import shutil

import polib
import pytest

from aiops.core.labels import PACKAGES
from tools.translations import CATALOGUES, ROOT, problems, updated


@pytest.mark.skipif(not shutil.which("xgettext"), reason="GNU gettext is not installed")
@pytest.mark.parametrize("path", CATALOGUES)
def test_every_marked_text_has_a_translation_with_its_placeholders(path):
    catalogue = updated(path)

    assert len(catalogue) > 2000
    assert problems(catalogue) == []


@pytest.mark.parametrize("path", CATALOGUES)
def test_the_compiled_catalogue_is_the_written_one(path):
    written, compiled = polib.pofile(str(path)), polib.mofile(str(path.with_suffix(".mo")))

    assert wordings(compiled) == wordings(written.translated_entries())


def wordings(catalogue):
    return {(each.msgctxt, each.msgid): each.msgstr_plural or each.msgstr for each in catalogue}


def test_no_text_is_marked_inside_an_f_string_where_xgettext_would_miss_it():
    marked = re.compile(r"""\bf["'].*\{[^}]*\b(_|n?p?gettext\w*|recorded)\(["']""")
    files = [path for package in PACKAGES for path in (ROOT / package).rglob("*.py")]

    assert marked.search("""f"[{_('resolved')}] {title}\"""")
    assert [path for path in files if marked.search(path.read_text("utf-8"))] == []


def test_a_missing_text_and_a_changed_placeholder_are_reported():
    catalogue = polib.POFile()
    for message, wording in [("New", ""), ("%(n)d new", "%(m)d 个"), ("%s of %d", "%d 中的 %s")]:
        catalogue.append(polib.POEntry(msgid=message, msgstr=wording, occurrences=[("a.py", "")]))

    assert [problem.partition(",")[0] for problem in problems(catalogue)] == [
        "Not translated",
        "Other placeholders",
        "Other placeholders",
    ]


def test_a_text_that_only_integrations_have_may_stay_in_english():
    own, engines = ("aiops/integrations/new/signs.yaml", ""), ("incidents/models.py", "")

    assert problems([polib.POEntry(msgid="New", occurrences=[own])]) == []
    assert problems([polib.POEntry(msgid="New", occurrences=[own, engines])])
    assert problems([polib.POEntry(msgid="%(n)d new", msgstr="新", occurrences=[own])])


@pytest.mark.parametrize(
    ("wording", "problem"),
    [
        ("{it} 已满[（{b}，{c}）][，{a}]：`df {it}`", ""),
        ("{it} 已满，{a}[（{b}，{c}）]：`df {it}`", "Other placeholders inside"),
        ("{it} 已满【，{a}】[（{b}，{c}）]：`df {it}`", "Other placeholders inside"),
        ("{it} 已满[，{a}，{b}][（{c}）]：`df {it}`", "Other placeholders inside"),
        ("{it} 已满[，{a}][（{b}，{c}）]：`du {it}`", "Other `commands`"),
        ("{it} 已满[，{a}][（{b}，{c}）]：`df {it}`。", "A full stop"),
    ],
)
def test_a_sign_keeps_its_optional_parts_and_its_commands(wording, problem):
    message, place = "{it} is full[ at {a}][ ({b} of {c})]: `df {it}`", ("redis/signs.yaml", "")

    found = problems([polib.POEntry(msgid=message, msgstr=wording, occurrences=[place])])

    assert [each[: len(problem)] for each in found] == ([problem] if problem else [])
