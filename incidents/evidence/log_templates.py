"""Folds log lines that differ only in their particulars into templates."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

# (unix seconds, text). None if the line does not say when it was written.
Line = tuple[float | None, str]

MAX_LINE = 500
ANY = "<*>"

_WORD = re.compile(r"[^\s\"'=,;:()\[\]{}，：]+|\S")
_RUN = re.compile(r"[\w.+%-]+", re.ASCII)
_DIGIT = re.compile(r"\d")
# A 500 is not a 200 with another number in it.
_STATUS = re.compile(r"(?i)(?:status|code|HTTP/[\d.]+)\W{1,4}(?:code\W{1,4})?[1-5]\d\d\b")
_TROUBLE = re.compile(
    r"(?i)error|exception|fatal|panic|critical|traceback|fail|refused|denied|timed? ?out"
    r"|out of memory|\boom|killed|no space|错误|异常|失败|超时"
    r"|(?:status|code|HTTP/[\d.]+)\W{1,4}5\d\d\b"
)
_SIMILAR = 0.8
# Bounds the work for each line, whatever the log holds.
_MOST_COMPARED = 30


@dataclass
class Template:
    words: list[str]
    trouble: bool
    # The first line of it since the alert or, if there is none, the first at all.
    example: str
    before: int = 0
    after: int = 0
    undated: int = 0

    @property
    def count(self) -> int:
        return self.before + self.after + self.undated

    @property
    def new(self) -> bool:
        return self.after > 0 and self.before == 0

    def resembles(self, words: list[str]) -> bool:
        pairs = zip(self.words, words, strict=True)
        # Times and ids are in every line, so they are no sign of likeness.
        alike = [ours == theirs for ours, theirs in pairs if theirs != ANY or ours != ANY]
        return sum(alike) >= _SIMILAR * len(alike)


def fold(lines: Iterable[Line], since: float) -> list[Template]:
    """What is new since `since` comes first, then what speaks of trouble, then what is frequent."""
    groups: dict[object, list[Template]] = defaultdict(list)
    exact: dict[object, Template] = {}
    for at, text in lines:
        text = text[:MAX_LINE].strip()
        if not text:
            continue
        words = _words(text)
        # Lines that differ in a word of trouble or in their status never share a template.
        marks = tuple(mark.casefold() for mark in _TROUBLE.findall(text))
        group = (len(words), marks, tuple(_STATUS.findall(text)))
        template = exact.get((group, *words)) or next(
            (known for known in groups[group][-_MOST_COMPARED:] if known.resembles(words)), None
        )
        if template is None:
            groups[group].append(template := Template(words, bool(marks), text))
        exact[(group, *words)] = template
        if at is None:
            template.undated += 1
        elif at < since:
            template.before += 1
        else:
            template.example = template.example if template.after else text
            template.after += 1
    templates = [template for group in groups.values() for template in group]
    return sorted(templates, key=lambda t: (t.new, t.trouble, t.after, t.count), reverse=True)


def _words(text: str) -> list[str]:
    """Without punctuation, which would make any two lines of one format look alike."""
    return [_masked(word) for word in _WORD.findall(text) if len(word) > 1 or word.isalnum()]


def _masked(word: str) -> str:
    return _RUN.sub(lambda run: ANY if _DIGIT.search(run[0]) else run[0], word)
