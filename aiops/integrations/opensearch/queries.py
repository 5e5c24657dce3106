"""Searches in the query DSL. A person's text is only ever a value there, and is never parsed."""

import re
from collections.abc import Iterable, Mapping, Sequence, Set

from aiops.core.types import JsonObject
from aiops.integrations.opensearch.fields import SERIOUS_LEVELS, Fields, program_names
from incidents.evidence.log_templates import TROUBLE_WORDS

# By field, its types in all the indices.
Mappings = Mapping[str, Set[str]]

DATES = {"date", "date_nanos"}
_TEXTS = {"text", "match_only_text", "keyword", "constant_keyword", "wildcard"}
# What is within one term however the text was split: Latin letters, digits, or one CJK character.
_PIECE = re.compile(r"[A-Za-z]+|[0-9]+|[\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7a3]")
_MOST_PIECES = 4


def any_of(clauses: Iterable[JsonObject]) -> JsonObject:
    should = list(clauses)
    return {"bool": {"should": should, "minimum_should_match": 1}} if should else {"match_none": {}}


def texts(names: Iterable[str], mappings: Mappings) -> list[str]:
    """Those of the fields that hold text in some index."""
    return [it for it in names if mappings.get(it, set()) & _TEXTS]


def has_any(names: Iterable[str]) -> JsonObject:
    return any_of({"exists": {"field": it}} for it in names)


def of_service(service: str, fields: Fields, mappings: Mappings) -> JsonObject:
    named, programs = texts(fields.service, mappings), texts(fields.program, mappings)
    # In another index, `service` may be an object, which exists as soon as it has a version.
    certain = [it if mappings[it] <= _TEXTS else f"{it}.keyword" for it in named]
    by_program = any_of(
        _equals(field, name, mappings) for field in programs for name in program_names(service)
    )
    unnamed = {"bool": {"filter": by_program, "must_not": has_any(certain)}}
    return any_of([*(_equals(it, service, mappings) for it in named), unnamed])


def not_elsewhere(names: Sequence[str], words: Sequence[str], mappings: Mappings) -> JsonObject:
    """Records with another value in one of the fields are left out; those with none stay."""
    elsewhere = [
        {
            "bool": {
                "filter": {"exists": {"field": field}},
                "must_not": [
                    _equals(field, spelt, mappings)
                    for word in words
                    for spelt in sorted({word, word.upper(), word.capitalize()})
                ],
            }
        }
        for field in texts(names, mappings)
    ]
    return {"bool": {"must_not": elsewhere}}


def containing(text: str, fields: Fields, mappings: Mappings) -> list[JsonObject]:
    """Lets through every line with the text in it, and few others."""
    pieces = sorted(set(_PIECE.findall(text.lower())), key=lambda it: (-len(it), it))
    return [_with_any([it], fields, mappings) for it in pieces[:_MOST_PIECES]]


def troubled(fields: Fields, mappings: Mappings) -> JsonObject:
    words = {max(_PIECE.findall(it), key=len) for it in TROUBLE_WORDS}
    levels = (
        {"match": {field: {"query": spelt, "lenient": True}}}
        for field in texts(fields.level, mappings)
        for level in SERIOUS_LEVELS
        for spelt in (level, level.upper())
    )
    return any_of([_with_any(sorted(words), fields, mappings), *levels])


def _with_any(pieces: Sequence[str], fields: Fields, mappings: Mappings) -> JsonObject:
    """Also inside a word, as Timeout is in ReadTimeoutError."""
    pattern = {"value": f".*({'|'.join(pieces)}).*", "case_insensitive": True}
    # An index in which the field is a number would refuse the whole search.
    names = (
        it if mappings[it] <= {*_TEXTS, "object"} else f"{it}.keyword"
        for it in texts(fields.of_the_line, mappings)
    )
    return any_of({"regexp": {it: pattern}} for it in names)


def _equals(field: str, value: str, mappings: Mappings) -> JsonObject:
    """Exactly, in each index that has the field as a keyword. In the others, by its words."""
    words = {"match": {field: {"query": value, "operator": "and", "lenient": True}}}
    if (keyword := f"{field}.keyword") not in mappings:
        return words
    without = {"bool": {"filter": words, "must_not": {"exists": {"field": keyword}}}}
    return any_of([{"term": {keyword: value}}, without])
