"""What logs show: bursts of errors, and replies that are slow to reach their caller."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from aiops.core.language import recorded
from incidents.evidence.log_templates import template_of
from incidents.investigation.ranker.case import Case, Series
from incidents.investigation.ranker.shifts import FEWEST_SAMPLES, NOISE, Shift

_SERIOUS = re.compile(r"\b(?:err|error|fatal|crit|critical|severe|panic|emerg)\b", re.IGNORECASE)
_WORD = re.compile(r"\w+")
# A line's first words say what happened; the rest is mostly its arguments.
_TEMPLATE_WORDS = 12
# Seconds. Clocks of different machines agree no better than this.
_SHORTEST_GAP = 0.005


@dataclass(frozen=True)
class Burst:
    service: str
    example: str
    before: int
    during: int
    strength: float

    def __str__(self) -> str:
        return recorded(
            'logged "%(example)s" %(during)s times, against %(before)s before',
            example=self.example[:120],
            during=self.during,
            before=self.before,
        )


def bursts(case: Case) -> list[Burst]:
    lines = Counter(line.time >= case.onset for line in case.logs)
    # How many times more of everything the incident's window holds.
    exposure = lines[True] / lines[False] if lines[False] else 1
    counts: dict[bool, Counter[tuple[str, str]]] = {False: Counter(), True: Counter()}
    examples = {}
    for line in case.logs:
        # A line that comes without its level has it near its start.
        if _SERIOUS.search(line.level or line.message[:100]):
            words = _WORD.findall(template_of(line.message[:300]))
            key = (line.service, " ".join(words[:_TEMPLATE_WORDS]))
            counts[line.time >= case.onset][key] += 1
            examples[key] = line.message
    writers = Counter(template for _, template in examples)
    found = []
    for key, during in counts[True].items():
        before = counts[False][key]
        # Half a line stands for what the short past may have missed.
        expected = (before + 0.5) * exposure
        excess = max(during - expected, 0) / math.sqrt(expected)
        # A line that many services write says little about any one of them.
        strength = math.log(max(excess, 1)) / math.sqrt(writers[key[1]])
        found.append(Burst(key[0], examples[key], before, during, strength))
    return found


def reply_delays(case: Case) -> Iterator[Shift]:
    """The time from a callee's line to its caller's, where that is the next line of all.

    Delay on the network is in neither service's own latency, but it is in this gap. Under heavy
    traffic the next line is another request's, the gaps are tiny, and nothing shows.
    """
    calls = set(case.calls)
    gaps: dict[str, tuple[list[float], list[float]]] = defaultdict(lambda: ([], []))
    callers: dict[str, Counter[str]] = defaultdict(Counter)
    for line, following in pairwise(sorted(case.logs, key=lambda line: line.time)):
        if (following.service, line.service) in calls and following.service != line.service:
            before, during = gaps[line.service]
            (during if line.time >= case.onset else before).append(following.time - line.time)
            callers[line.service][following.service] += 1
    for callee, (before, during) in gaps.items():
        if min(len(before), len(during)) >= FEWEST_SAMPLES:
            usual, high = np.quantile(before, [0.5, 0.9])
            # The upper quartile, since the window opens before the fault does.
            now = float(np.quantile(during, 0.75))
            strength = math.log(max(now / max(high, _SHORTEST_GAP) / NOISE, 1))
            ((caller, _),) = callers[callee].most_common(1)
            yield Shift(Series(callee, f"logged_reply_delay_from_{caller}"), strength, usual, now)
