from dataclasses import replace

from incidents.catalog.resource import Resource
from incidents.investigation.look.explanation import explain
from incidents.investigation.look.question import Logged
from incidents.investigation.look.sight import Complaint, Sight
from incidents.investigation.look.signs import Harm, Tier
from incidents.investigation.look.telling import tell
from tests.support.looks import CALLS, NOW, ONSET, failing, finding


def summary(*findings, alert="HighErrorRate", on="shop"):
    about = Complaint(alert, Resource(service=on), {}, frozenset({on}))
    sight = Sight(NOW, ONSET, 120, [about], list(findings), CALLS)
    return tell(sight, explain(sight)).summary


def test_a_wait_with_no_known_holder_is_told_with_the_long_statement_beside_it():
    blocked = finding("db", "blocked queries", confirms="never")
    slow = finding("db", "a long report", Harm.SLOWS, signals=["state"])

    assert "a long report" in summary(failing("shop"), blocked, slow)
    assert "a long report" not in summary(failing("shop"), replace(blocked, confirms="alone"), slow)


def test_a_job_that_fails_is_told_with_what_its_log_says_of_why():
    archiving = finding("db", "archiving fails", Harm.RISK, about="archiv", quotes=True)
    logged = (Logged("db", 3, ONSET, NOW, "cp: Permission denied"),)
    denied = finding("db", "no permission", signals=["log"], logged=logged, confirms="never")

    said = summary(archiving, denied, alert="ArchivingFails", on="db")

    assert said.startswith("archiving fails") and "cp: Permission denied" in said


def test_a_release_is_not_told_with_a_risk_of_unknown_age():
    release = finding("shop", "bad release", Harm.CHANGE, signals=["change"])
    disk = finding("shop", "disk nearly full", Harm.RISK, signals=["state"])

    assert "disk nearly full" in summary(failing("shop"), release, disk)
    assert "disk nearly full" not in summary(failing("shop"), release, replace(disk, since=None))


def test_a_full_machine_is_told_with_the_one_program_on_it_that_changed():
    there = {"hosts": frozenset({"db1"})}
    full = replace(finding("db1", "disk full", about="disk", **there), tier=Tier.MACHINE)
    ours, other = (finding(it, f"{it} changed", Harm.CHANGE, **there) for it in ("db", "cache"))
    alert = {"alert": "DiskFull", "on": "db1"}

    assert "db changed" in summary(full, ours, **alert)
    assert "changed" not in summary(full, ours, other, **alert)
    assert "changed" not in summary(full, replace(ours, hosts=frozenset({"db2"})), **alert)


def test_a_replica_that_fails_is_told_with_its_siblings_release():
    one = finding("shop", "one replica fails", confirms="never", depth=1)
    release = replace(finding("shop", "bad release", Harm.CHANGE), replicas=frozenset({"shop/2"}))

    said = summary(failing("shop"), one, release)

    assert said.startswith("one replica fails") and "bad release" in said
