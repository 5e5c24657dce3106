"""Cuts English and Chinese text into search terms."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Collection

MAX_TERM_LENGTH = 60

_HAN = "\u3400-\u9fff"
_CASE_CHANGE = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_WORD = re.compile(rf"([{_HAN}]+)|([^\W_{_HAN}]+)")
_FILLER_WORDS = """
a an and are as at be been by for from has have in is it of on or than that the this to was with
的 了 在 是 和 已
"""
_FILLERS = frozenset(_FILLER_WORDS.split())


def terms_of(text: str) -> Counter[str]:
    """HighCPUUsage gives high, cpu and usage. Bare numbers are left out: they never recur."""
    spaced = _CASE_CHANGE.sub(" ", unicodedata.normalize("NFKC", text)).casefold()
    words = []
    for chinese, word in _WORD.findall(spaced):
        words += _segments(chinese) if chinese else [_singular(word)]
    return Counter(w[:MAX_TERM_LENGTH] for w in words if w not in _FILLERS and not w.isdigit())


def overlap(ours: Collection[str], theirs: Collection[str]) -> float:
    """The cosine of two sets of terms."""
    shared = len(set(ours) & set(theirs))
    return shared / math.sqrt(len(ours) * len(theirs)) if shared else 0.0


def is_latin(text: str) -> bool:
    """False if an English model would be blind to a real part of it."""
    letters = [character for character in text if character.isalpha()]
    return sum(letter > "\u024f" for letter in letters) <= len(letters) / 50


def _singular(word: str) -> str:
    plural = len(word) > 3 and word.endswith("s") and not word.endswith(("ss", "us", "is"))
    return word[:-1] if plural and word not in _FILLERS else word


def _segments(chinese: str) -> list[str]:
    # Its dictionary takes 70 MB, which an English-only site never needs.
    import rjieba

    return rjieba.cut_for_search(chinese)
