"""Which findings an alert is about."""

import re

import re2

from incidents.investigation.look.findings import Finding
from incidents.investigation.look.relations import MOUNTPOINT
from incidents.investigation.look.sight import Complaint
from incidents.investigation.look.signs import Harm, Tier

_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|_")


def answers(finding: Finding, complaint: Complaint) -> bool:
    """The alert is about this very finding."""
    # Series are as likely to be missing by the doing of whatever should have scraped them.
    loses_them = (
        finding.tier == Tier.MONITORING
        and "absent" in complaint.rule
        and set(finding.labels.values()) <= set(complaint.labels.values())
    )
    if complaint.replicas and not (finding.replicas & complaint.replicas or loses_them):
        return False
    if any(complaint.labels.get(name, value) != value for name, value in finding.labels.items()):
        return False
    if complaint.failure_mode:
        return finding.failure_mode == complaint.failure_mode
    reads_the_same = bool(finding.metrics & set(re.findall(r"[\w:]+", complaint.rule)))
    if not (complaint.replicas or reads_the_same or loses_them):
        return False
    if not finding.about:
        return reads_the_same
    words = _WORD_START.sub(" ", f"{complaint.name} {complaint.rule}").casefold()
    return bool(re2.search(rf"\b(?:{finding.about})", words))


def as_symptom(complaint: Complaint) -> Finding:
    """For an alert that no finding answers."""
    return Finding(
        complaint.resource,
        "",
        complaint.name,
        Harm.SYMPTOM,
        tier=complaint.tier,
        replicas=complaint.replicas,
        hosts=complaint.hosts,
        depth=0,
        labels={key: value for key, value in complaint.labels.items() if key == MOUNTPOINT},
    )
