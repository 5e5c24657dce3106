"""What has changed in a target's settings, by comparing them with copies that were kept before."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from os.path import commonprefix

from aiops.connectors.guard import current_guard
from aiops.core.language import recorded
from aiops.core.redaction import MASK
from aiops.core.redaction.settings import statements
from aiops.core.secrets import derive_key
from incidents.evidence.probes.base import Signal
from incidents.investigation.look import joining, wording
from incidents.investigation.look.conditions import Clock
from incidents.investigation.look.joining import Address
from incidents.investigation.look.question import Copy, Line, Masked, Question, Settings
from incidents.investigation.look.replicas import Replica

_MOST_TOLD, _LONGEST_LINE, _MOST_ADDRESSES = 3, 90, 20
_ADDRESS = re.compile(r"(?<![\w.-])([\w.-]+):(\d{2,5})\b")
# JSON is often written on one line.
_NEXT_FIELD = re.compile(r'(?<=[,{])\s*(?="[\w.-]+"\s*:)')
_FIRST_WORD = re.compile(r"[\w.-]+")


@dataclass(frozen=True)
class _Change:
    title: str
    at: float
    # Set if it is only known to have been made later than this.
    after: float | None = None
    difference: str = ""
    # Those that it has now and had not before.
    addresses: frozenset[Address] = frozenset()


def digest_of(settings: Sequence[Settings]) -> str:
    return keyed_digest([(it.name, it.text) for it in settings])


def keyed_digest(value: object) -> str:
    return _digest(json.dumps(value, sort_keys=True), derive_key("settings"))


def masked(settings: Settings) -> Masked:
    """Also without the secrets that the guard knows."""
    text, key = _NEXT_FIELD.sub("\n", settings.text or ""), derive_key("settings")
    found = statements(text, current_guard().secrets, plain=not settings.shown)
    lines = {_digest(it.written.rstrip(","), key): it.shown.rstrip(",") for it in found}
    return Masked([Line(*it) for it in lines.items()])


def note_changes(
    replica: Replica, settings: Sequence[Settings], copies: Sequence[Copy], clock: Clock
) -> None:
    """Gives the replica the figure and the words of its most telling change."""
    copies = _from_baseline(copies, clock)
    if copies and copies[0].digest == digest_of(settings):
        return
    found = filter(None, (_change_of(it, copies, clock) for it in settings))
    change = max(found, key=lambda it: _how_telling(it, clock), default=None)
    # Its process and its database are two targets, and an old change in one hides no new one.
    if change and not ("changed" in replica.words and clock.is_old(change.at)):
        now = float(clock.times[-1])
        when = (
            recorded("after %(time)s", time=wording.time_of(change.after, now))
            if change.after
            else recorded("at %(time)s", time=wording.time_of(change.at, now))
        )
        replica.words |= {"changed": change.title, "when": when, "difference": change.difference}
        replica.new_addresses = change.addresses
        replica.set_now("settings_changed_at", change.at, {}, clock, Signal.CHANGE)


def name_new_addresses(replicas: Sequence[Replica], question: Question) -> None:
    """An address says little to a reader. Call it once all replicas are known."""
    for replica in replicas:
        found = [
            it
            for host, port in sorted(replica.new_addresses)[:_MOST_ADDRESSES]
            for it in joining.listening_at((host, port), replicas, question)
            # A port alone may be anybody's.
            if {host, question.host_aliases.get(host)} & {it.host, *dict(it.addresses)}
            if it.name != replica.name and port in {known for _, known in it.addresses}
        ]
        if len({it.name for it in found}) == 1:
            replica.words["points_at"] = wording.called(list(dict.fromkeys(found)))


def difference(old: Masked, new: Masked) -> str:
    """Empty if there is none. The order of lines is none."""
    told = list(dict.fromkeys(_differences(old, new)))
    if len(told) > _MOST_TOLD:
        told[_MOST_TOLD:] = [recorded("and %(count)s more", count=len(told) - _MOST_TOLD)]
    return "; ".join(told)


def _differences(old: Masked, new: Masked) -> Iterator[str]:
    went, came = _only_in(old, new), _only_in(new, old)
    alike = set(went) & set(came)
    gone = defaultdict(list)
    for line in (it for it in went if it not in alike):
        gone[_first_word(line)].append(line)
    for line in (it for it in came if it not in alike):
        if before := gone.get(_first_word(line)):
            now, was = _from_where_they_part(line, before.pop(0))
            yield recorded("it has “%(new)s” for “%(old)s”", new=_cut(now), old=_cut(was))
        else:
            yield recorded("“%(line)s” is new", line=_cut(line))
    for line in (it for lines in gone.values() for it in lines):
        yield recorded("“%(line)s” is gone", line=_cut(line))
    for line in (it for it in came if it in alike):
        name = _first_word(line) or f"“{line}”"
        yield recorded("%(name)s has another value, which is not shown", name=_cut(name))


def _only_in(one: Masked, other: Masked) -> list[str]:
    both = {it.digest for it in other.lines}
    # A copy may hold a secret that was not known when it was kept, and half of one is not found.
    return [current_guard().scrub(it.shown) for it in one.lines if it.digest not in both]


def _from_baseline(copies: Sequence[Copy], clock: Clock) -> Sequence[Copy]:
    """From how it was before the trouble. One that was seen only once may be an earlier fault."""
    settled = [
        place
        for place, it in enumerate(copies)
        if it.last_seen > it.first_seen and clock.is_old(it.first_seen)
    ]
    return copies[max(settled, default=0) :]


def _change_of(settings: Settings, copies: Sequence[Copy], clock: Clock) -> _Change | None:
    bare = _Change(settings.title, settings.at) if settings.is_file and settings.at else None
    if settings.text is None or not copies:
        return bare
    before, now = copies[0].parts.get(settings.name), masked(settings)
    if before is None:
        # A file that is older than the copy was just not listed, or not read.
        if not (bare and bare.at > copies[0].last_seen):
            return bare
        before = Masked([])
    told = difference(before, now)
    if bare and bare.at > copies[0].last_seen:
        # Lines are compared without their commas, which is how JSON is mostly broken.
        told = "; ".join(filter(None, [_syntax_error(settings.name, settings.text), told]))
    if not told:
        return None
    addresses = _addresses(now) - _addresses(before)
    if settings.at:
        return _Change(settings.title, settings.at, None, told, addresses)
    after, by = copies[0].last_seen, float(clock.times[-1])
    for copy in copies[1:]:
        if (then := copy.parts.get(settings.name)) and not difference(then, now):
            by = copy.first_seen
            break
        after = copy.last_seen
    return _Change(settings.title, min(max(clock.onset, after), by), after, told, addresses)


def _syntax_error(name: str, text: str) -> str:
    try:
        if name.endswith(".json"):
            json.loads(text)
    except json.JSONDecodeError as error:
        return recorded("it is not valid JSON at line %(line)s", line=error.lineno)
    except (RecursionError, ValueError):
        # Too deep or too long a number for us, which its own program may well read.
        pass
    return ""


def _addresses(settings: Masked) -> frozenset[Address]:
    found = (it for line in settings.lines for it in _ADDRESS.findall(line.shown))
    return frozenset((host, int(port)) for host, port in found)


def _how_telling(change: _Change, clock: Clock) -> tuple[bool, bool, float]:
    return not clock.is_old(change.at), bool(change.difference), change.at


def _first_word(line: str) -> str:
    return found[0] if (found := _FIRST_WORD.search(line.replace(MASK, " "))) else ""


def _cut(line: str) -> str:
    return wording.shortened(line, _LONGEST_LINE)


def _from_where_they_part(one: str, other: str) -> tuple[str, str]:
    """Or two long lines would be cut to the same."""
    alike = len(commonprefix([one, other]))  # noqa: RUF071 - they are no paths
    if max(len(one), len(other)) <= _LONGEST_LINE or alike < _LONGEST_LINE // 2:
        return one, other
    name, start = _first_word(one), alike - _LONGEST_LINE // 4
    return f"{name} …{one[start:]}", f"{name} …{other[start:]}"


def _digest(text: str, key: bytes) -> str:
    """Keyed, or a short password could be found from it."""
    return hashlib.blake2b(text.encode(errors="replace"), key=key, digest_size=12).hexdigest()
