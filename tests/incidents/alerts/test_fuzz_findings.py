"""Inputs that once crashed a parser, or that it took and the database could not."""

import pytest

from aiops.core.yamlfile import FileError
from bench import fuzz
from runbooks.schema import read_definitions

RUNBOOK = """
name: a
title: {title}
detect: {{alerts: A}}
diagnose:
  cause: A
  failure_mode: a
  checks:
    - {{probe: promql, args: {{query: up}}, value: {value}}}
cooldown: {cooldown}
"""
LINES = {"title": 3, "value": 9, "cooldown": 10}


@pytest.mark.parametrize(
    ("key", "written", "cause"),
    [
        ("title", "9" * 5000, "cannot be read as int"),
        ("title", "0x" + "f" * 5000, "cannot be read as int"),
        ("title", "0x_", "cannot be read as int"),
        ("title", "!!bool maybe", "cannot be read as bool"),
        ("title", "!!binary AA==", "binary"),
        ("title", r'"\0"', "names no character"),
        ("title", r'"\udc00"', "names no character"),
        ("title", r'"\UFFFFFFFF"', "names no character"),
        ("value", ".nan", "cannot be read as float"),
        ("value", "1.0e+999", "cannot be read as float"),
        ("cooldown", "999999w", "at most 36,500 days"),
        ("cooldown", "999999w" * 200, "at most 36,500 days"),
    ],
    ids=lambda value: value[:12],
)
def test_an_odd_value_in_a_runbook_is_refused_with_its_line(key, written, cause):
    text = RUNBOOK.format(**{"title": "A", "value": 1, "cooldown": "1m"} | {key: written})

    with pytest.raises(FileError, match=rf"^a.yaml:{LINES[key]}: .*{cause}"):
        read_definitions(text.encode(), "a.yaml")


def test_an_emoji_that_json_wrote_as_two_escapes_is_read():
    text = RUNBOOK.format(title=r'"\ud83d\udd25"', value=1, cooldown="1m")

    assert read_definitions(text.encode(), "a.yaml")[0].title == "🔥"


@pytest.mark.parametrize("target", fuzz.TARGETS)
def test_the_fuzzer_starts_from_input_that_is_taken(target):
    assert [fuzz.TARGETS[target](seed) for seed in fuzz.seeds(target)[:3]]
