"""Text that people paste."""

import re

_COLOUR_OR_NUL = re.compile(r"\x1b\[[\d;]*m|\0")


def as_typed(text: str) -> str:
    """Without what terminals and spreadsheets add: colours, NULs and no-break spaces."""
    return _COLOUR_OR_NUL.sub("", text).replace("\N{NO-BREAK SPACE}", " ")
