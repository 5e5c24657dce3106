"""Which faults come, in which order, and for how long. The seed decides all of it."""

import random
from dataclasses import dataclass, replace
from itertools import islice

from aiops.local.stack import QUEUES
from bench.faults.cluster import SETS

SERVERS = ["postgres", "broker"]
ROLES = [*SERVERS, "web", "scheduler", *QUEUES]
# "kill" is SIGKILL, "pause" is SIGSTOP, and "restart" is the signal that asks it to stop.
KINDS = ["kill", "pause", "restart"]
# A pause this many leases long outlasts the lease and, for some, the database's patience.
_LONG_PAUSE = 1.3, 2.3


@dataclass(frozen=True)
class Fault:
    part: str
    kind: str
    # How long the part stays away.
    seconds: float
    # The wait after it begins.
    gap: float
    # It waits until a step is running; if the part is a remediation worker, it is that step's.
    aimed: bool = False

    @property
    def role(self):
        return self.part.partition("-")[0]


def schedule(seed, count, lease_seconds):
    return list(islice(_rounds(random.Random(seed), lease_seconds), count))


def _rounds(chance, lease_seconds):
    """Each round has every kind of fault for every role, and a wipe of the broker."""

    def fault(role, kind):
        part = role if role in SERVERS else f"{role}-{chance.choice(SETS)}"
        seconds, gap = chance.uniform(0.2, 4), chance.uniform(0, 1.5)
        made = Fault(part, kind, seconds, gap, aimed=role in ("remediation", "postgres"))
        if kind == "pause" and role not in SERVERS and chance.random() < 0.3:
            return replace(made, seconds=lease_seconds * chance.uniform(*_LONG_PAUSE))
        return made

    while True:
        faults = [fault(role, kind) for role in ROLES for kind in KINDS] + [fault("broker", "wipe")]
        chance.shuffle(faults)
        yield from faults
