"""A document as headings and lines of plain text, which a page or a card can show."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

# What Markdown reads as markup anywhere, what hosts such as GitHub turn into a link, a mention
# or an emoji, and what would begin a list or a rule.
_MARKUP = re.compile(
    r"[\\`*\[\]<>&|~#@$]|(?<![^\W_])_|_(?![^\W_])|:(?=//|[a-z_+-]+:)|(?<=www)\.|^[-+=]", re.I
)
_NUMBERED = re.compile(r"^(\d+)([.)])(?= |$)")


@dataclass(frozen=True)
class Line:
    text: str
    label: str = ""
    at: datetime | None = None
    details: Sequence[str] = ()
    # A word, such as "passed", by which a page colours the label.
    state: str = ""
    url: str = ""

    def __str__(self) -> str:
        return ": ".join(filter(None, [self.label, self.text]))


@dataclass(frozen=True)
class Section:
    heading: str
    lines: Sequence[Line]


def literal(text: str) -> str:
    """One line of Markdown that shows `text` as it is."""
    return _NUMBERED.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", " ".join(text.split())))
