"""Whether what stands in a secret's place is one, or only speaks of it. In doubt, it is one."""

import re

# The stdlib's patterns can backtrack, so they are shown only this much of a value.
LOOKED_AT = 200

_TROUBLE = """
absent denied disabled empty error errors exception expired failed failure forbidden found illegal
incorrect insufficient invalid locked malformed mismatch missing refused rejected required revoked
timeout unauthenticated unauthorized unavailable undefined unexpected unknown unreachable unset
unsupported"""
_ORDINARY = """
a accepted access again already an and any are argon2 argon2id argument as ask at auth
authentication bad base64 bcrypt be bearer blank bool boolean by call called can can't cannot
changed check configured connection contact context could couldn't created deleted dial did do does
done enabled enter eof expires failing false field file filtered flag for from get has have header
here hidden http https i/o if in include instead int is it its jwt key may md5 must n/a never nil no
none not null off ok omit on only open option optional or parameter parse password pbkdf2 permission
please post present prompt provided read redacted removed request reset rotate rotated rpc run
same-origin scram-sha-256 secret see set sha1 sha256 short should skipped stored str string success
successful that the this timed to token too true unable unchanged updated use used user valid value
verify warning was when which will with without wrong yes you your"""
_TROUBLE_WORDS = frozenset(_TROUBLE.split())
_ORDINARY_WORDS = _TROUBLE_WORDS | frozenset(_ORDINARY.split())

_STAND_IN = re.compile(
    r"""\$[({].* | \$(?:[A-Z_][A-Z0-9_]*|[a-z_]+|\d|env:\w+) | \{\{.* | \{[a-z_]*[:}]?  # a variable
    | %(?:[A-Z_]+%|\(\w+\)s|[svq]) | !(?:vault|secret|Ref|Sub) | `[a-z]+
    | <[A-Za-z_ -]+>? | \[?redacted\].* | [*•xX.]{3,} | \W{0,3} | (?i:your[_-][a-z_-]+)  # a blank
    | (?:~|\.\.?)?/[a-z0-9_.-]+(?:/[\w.-]+)+/? | /[a-z]+ | (?:https?|file)://.* | arn:aws.*
    | (?:self|os|settings|config|cfg|process\.env|var|args|request)\.[A-Za-z_.]+(?:[(\[].*)?  # code
    | [a-z]+(?:[_.][A-Za-z]+)+[(\[].* | [A-Za-z]+\(\)?
    """,
    re.VERBOSE | re.DOTALL,
)
_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_ERROR_NAME = re.compile(r"[A-Za-z_.-]+")
_CHINESE = re.compile(r"[\u3400-\u9fff]")
_SENTENCE = re.compile(
    # A link in a chain of errors, or a status with its reason.
    r"(?:[a-z][a-z/.]{0,14}\d{0,3}|(?:[A-Z][a-z]+)+):(?: |$)|[1-5]\d\d(?: [A-Z][a-z]|$)"
    # A kind of thing with its name, as Kubernetes has it.
    r'|[a-z]{4,20}s "'
    # Two words. A password may be a word too, and is then followed by a field or a preposition.
    r"|(?:[A-Z]?[a-z]{1,13}(?:-[a-z]+)?|[A-Z]{2,5}),? "
    r"(?!(?:for|on|at|in|from|to|and|with|was|user|host)\b)"
    r"[A-Za-z][a-z'-]*(?:[ .,)]|: [a-z]+[ _]|$)",
    re.MULTILINE,
)
_TOKEN = re.compile(r"[\w+/=%~-]+", re.ASCII)


def is_secret(value: str) -> bool:
    """For a place where nothing else is expected, as after `password=`."""
    value = value[:LOOKED_AT]
    if _STAND_IN.fullmatch(value):
        return False
    return not all(word.strip(".:?()[]*`") in _ORDINARY_WORDS for word in value.lower().split())


def is_prose(value: str, onwards: str) -> bool:
    """For a place where a sentence may go on, as after `token: `. `onwards` starts at the value."""
    if _CHINESE.match(value) or _SENTENCE.match(onwards[:LOOKED_AT]):
        return True
    value = value[:LOOKED_AT].rstrip(":")
    words = {word.lower() for word in _WORDS.findall(value)}
    return bool(_ERROR_NAME.fullmatch(value) and words & _TROUBLE_WORDS)


def is_made_up(value: str, shortest: int = 6) -> bool:
    """For a place where mostly something else stands: it mixes letters and digits, or cases."""
    value = value[:LOOKED_AT]
    if len(value) < shortest or not is_secret(value) or _CHINESE.search(value):
        return False
    letters, digits = (any(map(kind, value)) for kind in (str.isalpha, str.isdigit))
    return letters and (digits or len(_WORDS.findall(value)) > max(4, len(value) // 3))


def is_random(value: str) -> bool:
    """As a generated key is, and a name such as `orders-eu-2` is not."""
    value = value[:LOOKED_AT]
    parts = re.split(r"[_/-]", value)
    return bool(
        _TOKEN.fullmatch(value)
        and len(value) >= 12
        and any(is_made_up(part, shortest=8) for part in parts)
    )
