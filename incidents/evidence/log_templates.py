"""Log templates: lines without their particulars. Probes, the look and the ranker share them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from http import HTTPStatus

from incidents.evidence.log_numbers import Ranges

# (unix seconds, text). None if the line does not say when it was written.
Line = tuple[float | None, str]

MAX_LINE = 500
ANY = "<*>"

_WORD = re.compile(r"[^\s\"'=,;:()\[\]{}，：]+|\S")
# A word with a digit in it: a figure, a time, an address or an id.
_PARTICULAR = re.compile(r"(?<![\w.+%-])[A-Za-z_.+%-]*+\d[\w.+%-]*", re.ASCII)
_HEXADECIMAL = str.maketrans("", "", "0123456789abcdef")
# A 500 is not a 200 with another number in it.
_NAMED_STATUS = re.compile(r"(?i)(?:status|code|HTTP/[\d.]+)\W{1,4}(?:code\W{1,4})?([1-5]\d\d)\b")
# As in `GET /cart 500` and `| 500 | 3ms | GET /cart`.
_METHOD = r"\b(?:GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS)\b"
_CODE = f"({'|'.join(str(status.value) for status in HTTPStatus)})"
_BARE_STATUS = re.compile(
    rf"{_METHOD} +\S+ +(?:[-=>→|]+ +)?{_CODE}(?![\w.]| ?(?:ms|[uµ]s|bytes)\b)"
    rf"|(?:^|[|\]] |\b[A-Z]+:? ){_CODE} (?:\|.*)?{_METHOD}"
)
# Stores of logs search for these too.
TROUBLE_WORDS = (
    *("error", "exception", "fatal", "panic", "critical", "traceback", "fail", "refused", "denied"),
    *("timeout", "timed out", "time out", "timedout", "out of memory", "killed", "no space"),
    *("错误", "异常", "失败", "超时"),
)
_TROUBLE = re.compile(rf"(?i){'|'.join(TROUBLE_WORDS)}|\boom")
_SIMILAR = 0.8
# Bounds the work for each line, whatever the log holds.
_MOST_COMPARED = 30


def template_of(text: str) -> str:
    return _PARTICULAR.sub(ANY, text)


def templates_of(lines: Sequence[str]) -> list[str]:
    """For a whole log, quickly: lines that differ only in hexadecimal digits are read once."""
    outlines = "\n".join(lines).translate(_HEXADECIMAL).split("\n")[: len(lines)]
    examples = dict(zip(outlines, lines, strict=True))
    templates = {outline: template_of(line) for outline, line in examples.items()}
    return [templates[outline] for outline in outlines]


@dataclass
class Template:
    words: list[str]
    trouble: bool
    # The first line of it since the alert or, if there is none, the first at all.
    example: str
    before: int = 0
    after: int = 0
    undated: int = 0
    # When the first and the last of its dated lines were written.
    first: float | None = None
    last: float | None = None
    ranges: Ranges = field(default_factory=Ranges)

    @property
    def count(self) -> int:
        return self.before + self.after + self.undated

    @property
    def new(self) -> bool:
        return self.after > 0 and self.before == 0

    def resembles(self, words: list[str], likeness: float) -> bool:
        pairs = zip(self.words, words, strict=True)
        # Times and ids are in every line, so they are no sign of likeness.
        alike = [ours == theirs for ours, theirs in pairs if theirs != ANY or ours != ANY]
        return sum(alike) >= likeness * len(alike)


def fold(lines: Iterable[Line], since: float, likeness: float = _SIMILAR) -> list[Template]:
    """First what is new since `since`, then trouble, numbers that have grown, and what is frequent.

    Lines of one template have that `likeness`, a share of their words, in common.
    """
    groups: dict[object, list[Template]] = defaultdict(list)
    exact: dict[object, Template] = {}
    for at, text in lines:
        text = text[:MAX_LINE].strip()
        if not text:
            continue
        words = _words(text)
        # Lines that differ in a word of trouble or in their status never share a template.
        marks = tuple(mark.casefold() for mark in _TROUBLE.findall(text))
        statuses = _statuses(text)
        group = (len(words), marks, statuses)
        template = exact.get((group, *words)) or next(
            (t for t in groups[group][-_MOST_COMPARED:] if t.resembles(words, likeness)), None
        )
        if template is None:
            trouble = bool(marks) or any(status.startswith("5") for status in statuses)
            groups[group].append(template := Template(words, trouble, text))
        exact[(group, *words)] = template
        template.ranges.add(text, recent=at is None or at >= since)
        if at is None:
            template.undated += 1
            continue
        template.first, template.last = min(template.first or at, at), max(template.last or at, at)
        if at < since:
            template.before += 1
        else:
            template.example = template.example if template.after else text
            template.after += 1
    templates = [template for group in groups.values() for template in group]
    return sorted(
        templates, key=lambda t: (t.new, t.trouble, t.ranges.grown, t.after, t.count), reverse=True
    )


def is_trouble(text: str) -> bool:
    return bool(_TROUBLE.search(text))


def _statuses(text: str) -> tuple[str, ...]:
    return tuple(_NAMED_STATUS.findall(text) or map("".join, _BARE_STATUS.findall(text)))


def _words(text: str) -> list[str]:
    """Without punctuation, which would make any two lines of one format look alike."""
    words = _WORD.findall(template_of(text))
    return [word for word in words if len(word) > 1 or word.isalnum()]
