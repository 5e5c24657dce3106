"""The lines of source code without comments, and without the literals that could be secrets."""

import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import PurePath

from pygments.lexers import get_lexer_by_name
from pygments.token import Comment, Keyword, Name, Number, Operator, Punctuation, String, _TokenType

from aiops.core.redaction import storable
from aiops.core.redaction.settings import WITHHELD, Statement, is_plain

# Only those in which a bare word is a name. In a shell script or in YAML it may be a password.
_LANGUAGES = {
    **{".py": "python", ".rb": "ruby", ".php": "php", ".go": "go", ".java": "java"},
    **{".js": "javascript", ".mjs": "javascript", ".ts": "typescript", ".sql": "postgresql"},
}
_SHOWN = Keyword, Name, Operator, Punctuation, String.Interpol
_LITERAL = re.compile(r"""(?s)([A-Za-z]{0,2}["'`]+)?(.*?)("*|'*|`?)""")
_KEY = re.compile(r"[a-z_]{1,30}|[A-Z_]{1,30}")
# Up to its first value.
_STATEMENT = re.compile(r"(SELECT|INSERT|UPDATE|DELETE|LOCK|TRUNCATE) [A-Za-z_ ,.*()=+<>-]*")


def code_lines(path: str, text: str) -> list[Statement]:
    """Empty unless it is in a known language. Redact each too: a short number may be a PIN."""
    if not (language := _LANGUAGES.get(PurePath(path).suffix)):
        return []
    written, shown = [""], [""]
    for whole, safe in _pieces(language, storable(text)):
        if whole.isspace() and "\n" in whole:
            written.append("")
            shown.append("")
        else:
            written[-1] += whole
            shown[-1] += safe
    return [
        Statement(" ".join(whole.split()), " ".join(safe.split()))
        for whole, safe in zip(written, shown, strict=True)
        if whole.strip()
    ]


def _pieces(language: str, text: str) -> Iterator[tuple[str, str]]:
    tokens = get_lexer_by_name(language).get_tokens(text)
    runs = [
        (kind, "".join(part for _, part in run))
        for kind, run in groupby(tokens, lambda it: _kind(*it))
    ]
    around = ["", *(part for _, part in runs), ""]
    last = ""
    for place, (kind, part) in enumerate(runs):
        if kind == "comment":
            yield ("\n", "") if "\n" in part else (" ", " ")
        elif kind == "literal":
            yield part, _literal(part, last, around[place + 2])
        else:
            safe = kind != "unknown" and (kind != "number" or is_plain(part))
            yield part, part if safe else WITHHELD
        last = last if kind in ("space", "comment") else part


def _kind(token: _TokenType, text: str) -> str:
    if token in Comment or token in String.Doc:
        return "comment"
    if token in String and token not in String.Interpol:
        return "literal"
    if not text.strip():
        return "space"
    if token in Number:
        return "number"
    return "code" if any(token in it for it in _SHOWN) else "unknown"


def _literal(text: str, before: str, after: str) -> str:
    found = _LITERAL.fullmatch(text)
    assert found
    opening, content, closing = found.groups("")
    is_key = (before.endswith(("{", ",")) and after.startswith(":")) or (
        re.search(r"\w\[$", before) and after.startswith("]")
    )
    if not content or is_plain(content) or (is_key and _KEY.fullmatch(content)):
        return text
    start = statement[0] if (statement := _STATEMENT.match(content.lstrip())) else ""
    return f"{opening}{start}{'' if start == content.strip() else WITHHELD}{closing}"
