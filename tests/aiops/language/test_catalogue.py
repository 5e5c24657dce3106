"""If one of these fails, run `python -m tools.translations`, and translate what it lists."""

import polib
import pytest

from tools.translations import CATALOGUES, problems, updated


@pytest.mark.parametrize("path", CATALOGUES)
def test_every_marked_text_has_a_translation_with_its_placeholders(path):
    catalogue = updated(path)

    assert len(catalogue) > 2000
    assert problems(catalogue) == []


@pytest.mark.parametrize("path", CATALOGUES)
def test_the_compiled_catalogue_is_the_written_one(path):
    assert polib.pofile(str(path)).to_binary() == path.with_suffix(".mo").read_bytes()


def test_a_missing_text_and_a_changed_placeholder_are_reported():
    catalogue = polib.POFile()
    for message, wording in [("New", ""), ("%(n)d new", "%(m)d 个"), ("%s of %d", "%d 中的 %s")]:
        catalogue.append(polib.POEntry(msgid=message, msgstr=wording, occurrences=[("a.py", "")]))

    assert [problem.partition(",")[0] for problem in problems(catalogue)] == [
        "Not translated",
        "Other placeholders",
        "Other placeholders",
    ]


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
