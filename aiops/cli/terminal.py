"""Text from other systems, made fit for a terminal."""

import re
import shutil
import sys
import textwrap

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_WIDEST = 120


def plain(text: str) -> str:
    """With no escape codes."""
    return _CONTROL.sub(" ", text)


def wrapped(text: str, lead: str = "") -> str:
    """`lead` begins the first line, and the others are indented as far. A pipe gets one line."""
    if not sys.stdout.isatty():
        return lead + plain(text)
    return textwrap.fill(
        plain(text),
        min(shutil.get_terminal_size().columns, _WIDEST),
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_long_words=False,
        break_on_hyphens=False,
    )
