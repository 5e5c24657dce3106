"""Where a configuration holds secrets. In a log, these rules would mask far too much."""

import re
from collections.abc import Iterator

from aiops.core.redaction.named import Span
from aiops.core.redaction.shapes import Shape
from aiops.core.redaction.values import LOOKED_AT, is_made_up

_STRONG = r"pass(?:word|wd|phrase|code)|secret|token|credential|authorization|community"
_WEAK = r"key|salt|psk|auth|pass|pwd?|cred|cookie|pepper"
# Its words may be run together, as in `requirepass`.
_ENDS_AS_SECRET = re.compile(rf"(?:{_STRONG}|{_WEAK}|(?<![a-z])(?:pin(?:code)?|otp|iv))s?\d*$")
_SPEAKS_OF_SECRET = re.compile(rf"(?:{_STRONG}|(?<![a-z])(?:{_WEAK}|pin))s?(?![a-z])")
_HARMLESS = re.compile(
    r"(?:(?:proxy|cgi|wsgi|grpc|memcached)_pass|bypass|valkey"
    r"|_(?:file|path|dir|(?<!secret_)ur[il]|host|port|name|user|type|method|mode|policy|encryption|algorithm"
    r"|plugin|size|length|limit|threshold|timeout|ttl|lifetime|(?:milli)?seconds|request|basic))$"
)
_BETWEEN_WORDS = re.compile(r"[.-]|(?<=[a-z])(?=[A-Z])")
_SETTING = re.compile(
    # Not the host of an address.
    r"(?<![\w.-])(?<!//)(?!(?<=@)[\w.-]++:)(?P<name>[\w.-]++)(?=(?:"
    # The name is itself a value: name="pin" value="...", or <entry key="pin">...
    r"""(?P<pair>(?:["']|</name>)?[\s,]*+["'<]?value["']?[ ]?[:=>][ ]?)"""
    r"""|(?P<tag>(?:["']|(?:[ ][\w:]+="[^"\n]*")*)>)"""
    r"""|(?P<sign>["']?\]?[ ]?(?:=>|[!:=]?=|:)[ ]?)"""
    r"""|(?P<listed>["']?,[ ]?)"""
    r"""|(?P<space>["')]?[ ]|(?=\n))"""
    r"))"
)
_LONGEST_ELEMENT = 10_000
_SECTION = re.compile(r"\{|\n *[\w.-]+:\s")
_NEXT_ARGUMENT = re.compile(r"""\s*+(?:- |(?=["']))""")
_NEXT_STRING = re.compile(r"""\s++(?=["'][^\n]*;$)""", re.MULTILINE)
_NO_SECRET = re.compile(
    r"""(?:["']?(?:(?:/[a-z]+)(?:/[\w.-]+)+/?|(?i:true|false|on|off|yes|no|null))["']?[;,]?"""
    # What a database's schema says of a thing that is called so.
    r"|\((?:column|table|(?:\w+ )*\w+ on)\b.*|TO \S+)$",
    re.MULTILINE,
)
_MEASURE = re.compile(r"(?:\d{1,3}|\d+(?i:[kmg]b?|m?s|min|[hd]))[;,]?$", re.MULTILINE)

_QUOTED = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""
_STRING = re.compile(
    rf"""(?s)("{{3}}|'{{3}}).*?(?:\1|\Z)|<<[-~]?["']?([A-Z]+)\b.*?(?:\n *\2\b|\Z)|{_QUOTED}"""
)
_OPEN_BRACKET = re.compile(r"[\[({][^\n]*+(?<=[\[({,])\n")
_BRACKET = re.compile(rf"{_QUOTED}|[\[\](){{}}]")
_REST_OF_LINE = re.compile(r"(?:\\\n|[^\n])*+")
_NEXT_LINE = re.compile(r"\n( *+)(- )?[^\n]*")
_LONG_VALUE = re.compile(r"""[:=] ?(?=["']|<<|[|>][+\d-]*\n|[^\n]{0,200}\\\n)""")
_NOT_BEFORE_A_NAME = re.compile(r"[^ -]")

_RUN = re.compile(r"[A-Za-z0-9]{12,}")
_PIECE = re.compile(r"\d+|[A-Z]?[a-z]+|[A-Z]+")
_WORD = re.compile(r"[\w+-]{12,}=*", re.ASCII)
_REDIS_USER = re.compile(r"^ *user \S+ .*", re.MULTILINE)
_REDIS_PASSWORD = re.compile(r"(?<= [<>#!])\S+")
_PLACES = [
    Shape(pattern, bool)
    for pattern in (
        r"(?s)(-----BEGIN .*?(?:-----END [^\n]*?-----|$))",
        # Base64, or the last line of it.
        r"(?m)^ *([A-Za-z0-9+/]{40,}={0,2}|[A-Za-z0-9+/]+==|[A-Za-z0-9+/]*[a-z][A-Z0-9]\w*=)$",
        r"(?i)\b([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})\b",
        r"""(?i)hook[^\n]*?://[^\s/"']+/([^\s"']+)""",
        r"""(?i)://[^\s"']*?hooks?\b[^\s/"']*/([^\s"']+)""",
        r"""https?://[^\s"'?]*\?([^\s"'$][^\s"']*)""",
        # A password that reads as a variable or as an ordinary word is one here.
        r"""://[^\s/:"']*:([^\s/]+)@""",
        r"(?m)^ *(?:rename-command \S+|secure_link_md5) (.+)",
        # The lines of .pgpass, of PgBouncer's userlist, and of htpasswd.
        r"(?m)^[^\s:]+:(?:\d+|\*):[^\s:]+:[^\s:]+:(.+)",
        r'(?m)^"[^"\n]+" (".+)',
        r"(?m)^[\w.@-]+:([{$].+)",
        # The name comes later, or stands over all of them.
        rf"""(?i)\bvalue(?:=|: )([^\n]+?)\s+(?:name|key)(?:=|: )["']?[\w.-]*(?:{_STRONG})""",
        r"(?im)^\[(?:secrets|passwords|credentials|tokens)\]\n((?:[^\[\n].*\n)*[^\[\n].*)",
        r"(?m)^kind: Secret\n(?:.*\n)*?(?:data|stringData):((?:\n .*)+)",
        r"(?m)^data:((?:\n .*)+)\nkind: Secret$",
        r"""(?m)^ *"[\w.-]*(?:password|secret|token)":\n *(".*)""",
    )
]
# Mostly it takes a port or a path.
_PLACES.append(Shape(r"""\s-p ?([^\s"'-][^\s"']*)""", is_made_up))


def spans(text: str) -> Iterator[Span]:
    """`text` has no comments, no empty lines, and single spaces after its indentation."""
    yield from _named(text)
    for place in _PLACES:
        yield from place.spans(text)
    for user in _REDIS_USER.finditer(text):
        yield from (it.span() for it in _REDIS_PASSWORD.finditer(text, *user.span()))
    for word in _WORD.finditer(text):
        if any(map(_is_generated, _RUN.findall(word[0]))):
            yield word.span()


def long_values(text: str) -> Iterator[Span]:
    """Those of several lines, whatever they are called."""
    done = 0
    for found in _LONG_VALUE.finditer(text):
        if (start := found.end()) < done:
            continue
        string = _STRING.match(text, start)
        if string and "\n" not in string[0]:
            done = string.end()
            continue
        line = text.rfind("\n", 0, start) + 1
        name = _NOT_BEFORE_A_NAME.search(text, line)
        done = _end_of_value(text, start, name.start() - line if name else 0)
        if "\n" in text[start:done]:
            yield start, done


def _named(text: str) -> Iterator[Span]:
    done = 0
    for found in _SETTING.finditer(text):
        if found.start() >= done and (span := _value_of(found, text)):
            done = span[1]
            yield span


def _value_of(found: re.Match[str], text: str) -> Span | None:
    name, separator = _words(found["name"]), found.lastgroup or ""
    if not (_ENDS_AS_SECRET.search(name) or _SPEAKS_OF_SECRET.search(name)):
        return None
    start = found.end(separator)
    ahead = text[text.rfind("\n", 0, found.start()) + 1 : found.start()]
    goes_on = _NEXT_ARGUMENT if found["name"].startswith("-") else _NEXT_STRING
    if separator in ("space", "listed") and (later := goes_on.match(text, start)):
        start = later.end()
    if _is_harmless(found, ahead, text[start : start + LOOKED_AT]):
        return None
    if separator == "tag":
        closing = text.find(f"</{found['name']}>", start, start + _LONGEST_ELEMENT)
        if closing < 0:
            closing = text.find("</", start, start + _LONGEST_ELEMENT)
        end = _end_of_value(text, max(start, closing), None)
    else:
        end = _end_of_value(text, start, len(ahead.rstrip("\"'")) if separator == "sign" else None)
    return (start, end) if end > start else None


def _is_harmless(found: re.Match[str], ahead: str, value: str) -> bool:
    """For a name that speaks of a secret. `value` goes on beyond its end."""
    name, separator = _words(found["name"]), found.lastgroup
    if _HARMLESS.search(name) or _NO_SECRET.match(value) or ahead.endswith("</"):
        return True
    # A section holds settings, and each is judged by its own name.
    opens_section = bool(_SECTION.match(value)) and not name.endswith("users")
    if name == "key" and ahead.lstrip().startswith("<") and (quoted := _STRING.match(value)):
        # In <entry key="pin">, it is the next word that names the setting.
        return bool(_SPEAKS_OF_SECRET.search(_words(quoted[0])))
    if _ENDS_AS_SECRET.search(name):
        return opens_section and name == "auth" if separator == "sign" else value.startswith("{\n")
    # Further on in a line, it is mostly a host or a path: server auth-1:8080.
    is_later = ahead.strip() and (separator in ("space", "listed") or found["sign"] == ":")
    is_host = is_later and found["name"].islower() and not name.startswith("_")
    return bool(opens_section or is_host or _MEASURE.match(value))


def _words(name: str) -> str:
    return _BETWEEN_WORDS.sub("_", name).lower()


def _end_of_value(text: str, start: int, column: int | None) -> int:
    """Lines that are indented beyond its name's `column` belong to it."""
    end = start
    if string := _STRING.match(text, start):
        end = string.end()
    elif _OPEN_BRACKET.match(text, start):
        end = _closed_at(text, start)
    rest = _REST_OF_LINE.match(text, end)
    assert rest
    end = rest.end()
    is_empty = end == start
    while column is not None and (line := _NEXT_LINE.match(text, end)):
        # YAML need not indent a list.
        if len(line[1]) + bool(is_empty and line[2]) <= column:
            break
        end = line.end()
    return end


def _closed_at(text: str, start: int) -> int:
    depth = 0
    for found in _BRACKET.finditer(text, start):
        depth += (found[0] in "[{(") - (found[0] in "]})")
        if not depth:
            return found.end()
    return len(text)


def _is_generated(run: str) -> bool:
    """It changes between digits, capitals and small letters more often than words do."""
    pieces = len(_PIECE.findall(run))
    if run.isalpha():
        return len(run) >= 20 and 3 * pieces > len(run)
    return pieces >= max(5, min(len(run) // 4, 10))
