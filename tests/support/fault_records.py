"""The records of a fault run in which every promise held."""

from bench.estate import Act, Page
from bench.faults.injector import Blow
from bench.faults.schedule import KINDS
from bench.faults.verdict import Records
from bench.faults.watched import Ring

DRAIN, RESTART = Act("app-0", "drain"), Act("app-0", "restart")
HIT = frozenset({"app-0"})
SOUND = Records(
    acknowledged={"host-1": "firing", "app-0": "resolved"},
    answers={202: 3, 503: 1},
    unattended=set(),
    acts=[DRAIN, RESTART],
    pages=[Page(2, "Needs a person: no cause was found")],
    rings=[Ring(2, "ada", 51)],
    scraped=["app-0"],
    blows=[Blow("postgres", "kill", HIT), *(Blow("remediation", kind, HIT) for kind in KINDS)],
    mishaps=[],
    stalls=[],
    stored=[("host-1", "firing"), ("app-0", "resolved")],
    steps={DRAIN: "done", RESTART: "done"},
    working=[],
    histories={2: [("detected", 0), ("investigating", 1), ("escalated", 50), ("resolved", 900)]},
    escalations={2: 1},
    discovered=["app-0"],
    overlaps=1,
    looks={2: True},
    endings={"verify_passed": 1},
    audit_problems=[],
)
