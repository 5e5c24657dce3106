"""Mechanisms that several technologies share, in the words that an SRE might choose."""

from bench.real.scoring import Mechanism

_GONE = (
    r"\b(stopped|down|dead|died|exited|crashed|killed|sigkill|fatal|unreachable|refused)\b"
    r"|not (running|listening|reachable)|refuses (all )?connections|nothing listens"
    r"|(cannot|can't|could not) (reach|connect|be reached)|(does not|no longer) (answer|run|listen)"
)
_EXPORTER_GONE = (
    r"exporter( (of|on|for|at) [\w:.-]+)* (is |has |was )?"
    r"(down|dead|died|stopped|exited|killed|not running)|(dead|stopped) exporter"
)
_HUNG = r"\b(hung|hangs?|frozen|suspended|paused|sigstop|unresponsive)\b|stopped by (a )?signal"
_LIMIT = r"limit|\bmax|too many|exhaust|\bout of|no (more|free)|used up|\ball\b|\d+ of (its )?\d+"

STOPPED = Mechanism(
    _GONE, never=rf"{_EXPORTER_GONE}|{_HUNG}|too many|password|read.?only|maxmemory|alarm"
)
EXPORTER_DEAD = Mechanism(_EXPORTER_GONE + r"|only (the|its) exporter|exporter.*not answer")
FROZEN = Mechanism(
    rf"{_HUNG}|not (respond|answer)|tim(es?|ed|ing).?out",
    never=r"not running|\b(exited|crashed|refused)\b",
)
SLOW = Mechanism(r"slow|latency|tim(es?|ed|ing).?out|\btakes?\b", never=r"not running|refused")
OUT_OF_CONNECTIONS = Mechanism(r"connection|client|slot|session", _LIMIT, never=r"not running")
BAD_CREDENTIALS = Mechanism(
    r"password|authenticat|credential|noauth|wrongpass|requirepass|access.(denied|refused)"
    r"|\b401\b|unauthori[sz]ed|log.?in"
)
READ_ONLY = Mechanism(r"read.?only")
DISK_FULL = Mechanism(
    r"disk|file.?system|space|volume|enospc",
    r"\bfull\b|no (more |free )?space|out of (disk|space)|enospc|(9[5-9]|100)(\.\d+)? ?%",
    never=r"inode",
)
RELEASE = r"deploy|release|version|roll.?out|1\.4\.[1-9]"
IDLE_TRANSACTION = Mechanism(r"idle|uncommitted|left open|open transaction", r"transaction")
LOCKED = Mechanism(r"\block(s|ed|ing)?\b|\bblock")
