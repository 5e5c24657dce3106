"""Each shipped runbook, on a case that it must win and on a look-alike that it must not.

Those with PromQL are in tests/system/runbooks.
"""

from aiops.core.roles import COMMAND_LINE, SYSTEM
from incidents.catalog.resource import Resource
from incidents.investigation.look.findings import Finding
from incidents.investigation.look.signs import knowledge
from runbooks import versions
from runbooks.by_finding import detects_finding
from runbooks.schema import ANY_FINDING
from tests.support.alerts import fire
from tests.support.runbooks import definition
from tests.support.starter_runbooks import runbooks_for_alerts

HOST = {"job": "node-exporter", "instance": "db-1:9100"}
NGINX, DATABASE = {"job": "nginx", "instance": "web-1:9113"}, {"service": "orders-db"}
SITE = {"job": "blackbox", "instance": "https://shop.example"}

STOPPED = {"process_status": {"running": False, "start_fails": False}}
LAGS = {"database_replication": {"lag_seconds": 400}}


def locks(idle):
    return {"database_locks": {"longest_wait_seconds": 90, "blockers": 1, "idle_blockers": idle}}


def kernel(line):
    return {"memory": {"oom_kills": 1}, "journal_logs": {"text": f"oom-kill:constraint={line}"}}


EMERGENCY = {"journal_logs": {"text": 'nginx: [emerg] unknown directive "lisen"'}}

# Runbook: its alert, the labels, the case, and the look-alike.
CASES = {
    "blocked-by-idle-transaction": ("PostgresqlBlockedQueries", DATABASE, locks(1), locks(0)),
    "blocked-queries": ("PostgresqlBlockedQueries", DATABASE, locks(0), locks(1)),
    "certificate-expired": (
        "BlackboxProbeFailed",
        SITE,
        {"certificate": {"days_left": -0.1}},
        {"certificate": {"days_left": 2}},
    ),
    "certificate-expiring": (
        "BlackboxSslCertificateWillExpireSoon",
        SITE,
        {"certificate": {"days_left": 12}},
        {"certificate": {"days_left": 89}},
    ),
    "disk-full": (
        "NodeFilesystemAlmostOutOfSpace",
        HOST,
        {"disk_usage": {"used_percent": 96}},
        {"disk_usage": {"inodes_used_percent": 99}},
    ),
    "dns-name-missing": (
        "BlackboxProbeFailed",
        SITE,
        {"dns": {"resolves": False}, "certificate": {"days_left": None}},
        {"certificate": {"days_left": -3}},
    ),
    "host-oom-kill": (
        "HostOomKillDetected",
        HOST,
        kernel("CONSTRAINT_NONE,mems_allowed=0,global_oom,task=java"),
        kernel("CONSTRAINT_MEMCG,oom_memcg=/system.slice/a.service,task=java"),
    ),
    "inodes-full": (
        "NodeFilesystemAlmostOutOfFiles",
        HOST,
        {"disk_usage": {"inodes_used_percent": 97}},
        {"disk_usage": {"used_percent": 96}},
    ),
    "mysql-replica-lag": (
        "MysqlSlaveReplicationLag",
        DATABASE,
        LAGS | {"database_locks": {"statements_blocking_replication": 1}},
        LAGS,
    ),
    "nginx-cannot-start": ("NginxDown", NGINX, STOPPED | EMERGENCY, EMERGENCY),
    "nginx-down": ("NginxDown", NGINX, STOPPED, STOPPED | EMERGENCY),
    "replication-stopped": (
        "PostgresqlReplicationLag",
        DATABASE,
        {"database_replication": {"running": False, "lag_seconds": None}},
        {"database_replication": {"running": False, "is_replica": False}},
    ),
    # The look-alike runs, and only cannot be scraped.
    "service-down": ("TargetDown", {"job": "cart"}, STOPPED, {}),
}


def test_each_runbook_wins_its_case_and_not_its_look_alike(winner, source, subtests):
    assert CASES.keys() == runbooks_for_alerts(with_promql=False)
    for name, (alertname, labels, case, look_alike) in CASES.items():
        with subtests.test(name):
            alert = fire(source, alertname=alertname, case=name, **{"service": ""} | labels)
            assert winner(alert, case) == name
            assert winner(alert, look_alike) != name
            assert winner(alert, {}) is None


def test_each_finding_that_a_runbook_detects_can_occur_where_its_matchers_hold():
    for each in versions.library():
        for mode in set(each.detect.findings) - {ANY_FINDING}:
            technologies = [
                "" if known.everywhere else name
                for name, known in knowledge().items()
                if any(sign.failure_mode == mode for sign in known.signs)
            ]
            findings = [Finding(Resource(), mode, "", technology=it) for it in technologies]
            assert any(detects_finding(each.detect, it, {}) for it in findings), mode


def test_one_that_is_no_longer_shipped_is_retired_until_it_is_shipped_again(db, monkeypatch):
    shipped = [definition("gone"), definition("retired")]
    monkeypatch.setattr(versions, "library", lambda: shipped)
    versions.install_library()
    versions.publish(definition("own"), actor=SYSTEM)
    versions.retire("retired", actor=COMMAND_LINE)

    def active_with(library):
        monkeypatch.setattr(versions, "library", lambda: library)
        versions.install_library()
        return [it.runbook.name for it in versions.active_versions()]

    assert active_with([]) == ["own"]
    assert active_with(shipped) == ["gone", "own"]


def test_a_runbook_that_only_diagnoses_tells_the_person_what_to_do():
    assert all(len(each.escalate) > 40 for each in versions.library())
