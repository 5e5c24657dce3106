"""Each shipped runbook, on a case that it must win and on a look-alike that it must not.

Those with PromQL are in tests/system/runbooks.
"""

from incidents.catalog.resource import Resource
from incidents.investigation.look.findings import Finding
from incidents.investigation.look.signs import knowledge
from runbooks import versions
from runbooks.by_finding import detects_finding
from tests.support.alerts import fire
from tests.support.starter_runbooks import runbooks_for_alerts

KSM = {"job": "kube-state-metrics", "namespace": "shop"}
POD = KSM | {"pod": "cart-5d9c7b6f4d-x2k8p", "container": "cart"}
DEPLOYMENT = KSM | {"deployment": "cart"}
NODE = {"job": "kube-state-metrics", "node": "worker-3"}
HOST = {"job": "node-exporter", "instance": "db-1:9100"}
NGINX, DATABASE = {"job": "nginx", "instance": "web-1:9113"}, {"service": "orders-db"}
SITE = {"job": "blackbox", "instance": "https://shop.example"}

CRASHING = {"kubernetes_workload": {"rolled_out": False, "problems": "CrashLoopBackOff"}}
EXITS = CRASHING | {"kubernetes_last_termination": {"reason": "Error", "exit_code": 1}}
OOM = CRASHING | {"kubernetes_last_termination": {"reason": "OOMKilled", "oom_killed": 1}}
RELEASED = {"kubernetes_rollouts": {"recent": 1}}
STOPPED = {"process_status": {"running": False}}
LAGS = {"database_replication": {"lag_seconds": 400}}


def waits(problems, event, **more):
    workload = {"rolled_out": False, "problems": problems, **more}
    return {"kubernetes_workload": workload, "kubernetes_events": {"text": event}}


def locks(idle):
    return {"database_locks": {"longest_wait_seconds": 90, "blockers": 1, "idle_blockers": idle}}


def kernel(line):
    return {"memory": {"oom_kills": 1}, "journal_logs": {"text": f"oom-kill:constraint={line}"}}


NO_ROOM = waits("Unschedulable", "0/3 nodes are available: 3 Insufficient cpu.", stalled=True)
UNREADY = waits("", "Readiness probe failed: HTTP probe failed with statuscode: 404", stalled=True)
NO_IMAGE = waits("ImagePullBackOff", "Failed to pull image")
KILLED = CRASHING | {"kubernetes_last_termination": {"reason": "Error", "exit_code": 143}}
LIVENESS = {"kubernetes_events": {"text": "Liveness probe failed: context deadline exceeded"}}
REFUSED = {"pod_logs": {"text": "dial tcp 10.0.0.7:5432: connect: connection refused"}}
EMERGENCY = {"journal_logs": {"text": 'nginx: [emerg] unknown directive "lisen"'}}

# Runbook: its alert, the labels, the case, and the look-alike.
CASES = {
    "bad-rollout": ("KubeDeploymentRolloutStuck", DEPLOYMENT, OOM | RELEASED, NO_ROOM | RELEASED),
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
    "container-out-of-memory": ("KubePodCrashLooping", POD, OOM | LIVENESS, OOM | RELEASED),
    "crash-loop-dependency": ("KubePodCrashLooping", POD, EXITS | REFUSED, OOM | REFUSED),
    "crash-loop-liveness": ("KubePodCrashLooping", POD, KILLED | LIVENESS, EXITS | LIVENESS),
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
    "image-pull-fails": ("KubeContainerWaiting", POD, NO_IMAGE, NO_IMAGE | RELEASED),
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
    "node-disk-pressure": (
        "KubeNodePressure",
        NODE,
        {"kubernetes_node": {"pressure": "DiskPressure"}},
        {"kubernetes_node": {"pressure": "MemoryPressure"}},
    ),
    "node-not-ready": (
        "KubeNodeNotReady",
        NODE,
        {"kubernetes_node": {"ready": False}},
        {"kubernetes_node": {"ready": False, "schedulable": False}},
    ),
    "replicas-do-not-fit": (
        "KubeDeploymentReplicasMismatch",
        DEPLOYMENT,
        NO_ROOM | RELEASED,
        waits("Unschedulable", "0/3 nodes are available: pod has unbound PersistentVolumeClaims."),
    ),
    "replicas-over-quota": (
        "KubeDeploymentReplicasMismatch",
        DEPLOYMENT,
        waits("", 'Error creating: pods "cart-x" is forbidden: exceeded quota: compute'),
        waits("", 'Error creating: pods "cart-x" is forbidden: violates PodSecurity'),
    ),
    "replication-stopped": (
        "PostgresqlReplicationLag",
        DATABASE,
        {"database_replication": {"running": False, "lag_seconds": None}},
        {"database_replication": {"running": False, "is_replica": False}},
    ),
    "rollout-never-ready": ("KubeDeploymentRolloutStuck", DEPLOYMENT, UNREADY | RELEASED, UNREADY),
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
    for definition in versions.library():
        for mode in definition.detect.findings:
            technologies = [
                "" if known.everywhere else name
                for name, known in knowledge().items()
                if any(sign.failure_mode == mode for sign in known.signs)
            ]
            findings = [Finding(Resource(), mode, "", technology=it) for it in technologies]
            assert any(detects_finding(definition.detect, it, {}) for it in findings), mode


def test_a_sidecars_death_does_not_raise_the_limit_of_the_container_that_alerts(winner, source):
    alert = fire(source, alertname="KubePodCrashLooping", service="", **POD)
    killed = OOM["kubernetes_last_termination"] | {"container": "proxy"}

    assert winner(alert, OOM | {"kubernetes_last_termination": killed}) is None


def test_a_runbook_that_only_diagnoses_tells_the_person_what_to_do():
    assert all(len(definition.escalate) > 40 for definition in versions.library())
