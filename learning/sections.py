"""A document as headings and lines of plain text, which a page, a card or Markdown can show."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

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


def as_markdown(title: str, subtitle: str, sections: Iterable[Section]) -> str:
    lines = [f"# {literal(title)}", "", literal(subtitle)]
    for section in sections:
        lines += ["", f"## {literal(section.heading)}", "", *_items(section)]
    return "\n".join(lines) + "\n"


def _items(section: Section) -> Iterator[str]:
    for line in section.lines:
        at = f"{line.at.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC" if line.at else ""
        label = f"**{literal(line.label)}:**" if line.label.strip() else ""
        yield " ".join(filter(None, ["-", at, label, literal(line.text)]))
        yield from (f"  - {literal(detail)}" for detail in line.details)
