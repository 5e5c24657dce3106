"""Cuts text into words for the audit search, the same way for entries and for what is typed."""

import string
from typing import Any

from django.contrib.postgres.search import SearchVector
from django.db.models import Func, TextField, Value
from django.db.models.functions import Cast, Concat, Left, Replace

# Chinese and Japanese have no spaces, so each character is a word, and a search is a phrase.
UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"
# PostgreSQL refuses a vector of more than a megabyte.
SEARCHED_CHARACTERS = 100_000


def spaced(text: Any) -> Func:
    """Without punctuation, PostgreSQL no longer takes a host name or a path for one word."""
    blanks = " " * len(string.punctuation)
    plain = Func(text, Value(string.punctuation), Value(blanks), function="translate")
    arguments = Value(f"[{UNSPACED}]"), Value(r" \& "), Value("g")
    return Func(plain, *arguments, function="regexp_replace", output_field=TextField())


def words_of(*columns: str) -> SearchVector:
    parts = [part for name in columns for part in (Cast(name, TextField()), Value(" "))]
    text = Left(Concat(*parts[:-1], output_field=TextField()), SEARCHED_CHARACTERS)
    # JSON's escape for a new line would stick to the word after it.
    return SearchVector(spaced(Replace(text, Value(r"\n"), Value(" "))), config="simple")
