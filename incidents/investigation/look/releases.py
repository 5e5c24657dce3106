"""What a release has changed, against the one before it."""

from collections.abc import Sequence

from aiops.core.language import recorded
from aiops.core.redaction import redact
from aiops.core.redaction.code import code_lines
from aiops.core.redaction.settings import Statement
from incidents.investigation.look import differences, wording
from incidents.investigation.look.conditions import Clock
from incidents.investigation.look.question import ChangedFile, Line, Masked
from incidents.investigation.look.replicas import Part, Replica

# Reading code takes up to a second.
_MOST_RELEASES = 2
_MOST_NAMED = 3
# Of more, the first few would say nothing.
_MOST_LINES = 12


def note_contents(replicas: Sequence[Replica], clock: Clock) -> None:
    """`replicas` are in order of nearness to the alert."""
    told: dict[tuple[ChangedFile, ...], str] = {}
    for replica in (it for it in replicas if it.release_files):
        if clock.is_old(Part(replica, clock).values("released_at")[-1]):
            continue
        if (files := tuple(replica.release_files)) not in told:
            told[files] = contents(files, len(told) < _MOST_RELEASES)
        alike = [it for it in replica.family if it.release_files == replica.release_files]
        differs = any(it.release_files and it not in alike for it in replica.family)
        replica.release_contents = recorded(
            "The release of %(service)s changed %(files)s.",
            service=wording.called(alike) if differs else replica.name,
            files=told[files],
        )


def contents(files: Sequence[ChangedFile], with_lines: bool = True) -> str:
    names = wording.shortened(", ".join(it.path for it in files[:_MOST_NAMED]), 120)
    if len(files) > _MOST_NAMED:
        more = recorded("and %(count)s more", count=len(files) - _MOST_NAMED)
        return f"{names} {more}"
    if not with_lines or any(None in (it.old, it.new) for it in files):
        return names
    old, new = list[Statement](), list[Statement]()
    for file in (it for it in files if it.path.endswith(".py")):
        before, now = code_lines(file.old or ""), code_lines(file.new or "")
        if before is not None and now is not None:
            old, new = old + before, new + now
    changed = {it.written for it in old} ^ {it.written for it in new}
    if not 0 < len(changed) <= _MOST_LINES:
        return names
    went, came = (
        Masked([Line(it.written, redact(it.shown)) for it in lines if it.written in changed])
        for lines in (old, new)
    )
    return f"{names}: {differences.difference(went, came)}"
