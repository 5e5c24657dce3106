"""Faults on a real API server, with its controllers and its scheduler, whose words we then read."""

import json
import subprocess
import sys
import time
from functools import partial

import pytest
import yaml
from click.testing import CliRunner

from aiops.cli import main
from aiops.integrations.kubernetes.diagnosis.examining import examine
from aiops.integrations.kubernetes.kubeconfig import login_from
from incidents.catalog.resource import Resource
from incidents.investigation.look.examinations import findings_of
from incidents.investigation.look.question import Question
from tests.support.kubernetes import Admin, kubernetes_programs
from tests.support.servers import running, wait_until

pytestmark = pytest.mark.xdist_group("kubernetes")

HOST = "kubernetes.io/hostname"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
ON_A = {"nodeSelector": {HOST: "node-a"}}


def asks(**requests):
    return {"containers": [{"name": "app", "image": "app:1", "resources": {"requests": requests}}]}


def mounts(claim):
    return {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]}


def among(kind, app):
    term = {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": HOST}
    return {"affinity": {kind: {REQUIRED: [term]}}}


def needs_zone(zone):
    term = {"matchExpressions": [{"key": "zone", "operator": "In", "values": [zone]}]}
    return {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term]}}}}


HOST_PORT = {"containerPort": 80, "hostPort": 8080}
# By workload: its pods' spec, the failure mode, and what the summary must say.
PENDING = {
    "big-cpu": (asks(cpu="64"), "no node has room", "request cpu 64, while the largest node has 4"),
    "big-memory": (asks(memory="1Ti"), "no node has room", "the largest node has 8Gi"),
    "selector": (
        {"nodeSelector": {"disktype": "ssd"}},
        "node selector matches no node",
        "disktype=ssd, which no node has; some have disk-type=ssd",
    ),
    "affinity": (needs_zone("west"), "node affinity matches no node", "zone=west"),
    "tainted": ({"nodeSelector": {"pool": "gpu"}}, "taint not tolerated", "gpu=yes:NoSchedule"),
    "cordoned": ({"nodeSelector": {"pool": "old"}}, "nodes cordoned", "cordoned: node-old"),
    "apart": (
        among("podAntiAffinity", "anchor"),
        "pod anti-affinity rules out every node",
        "pods that have app=anchor",
    ),
    "beside": (among("podAffinity", "absent"), "pod affinity not met", "app=absent"),
    "host-port": (
        {"containers": [{"name": "app", "image": "app:1", "ports": [HOST_PORT]}]},
        "host port taken",
        "host port 8080",
    ),
    "gated": ({"schedulingGates": [{"name": "example.com/hold"}]}, "scheduling gated", "hold"),
    "no-claim": (mounts("absent"), "claim missing", "claim absent, which does not exist"),
    "too-small": (
        mounts("large"),
        "volume too small",
        "asks for 5Gi, but the volume large has 1Gi",
    ),
    "shared": (mounts("shared"), "access mode not offered", "asks for ReadWriteMany"),
    "picky": (mounts("picky"), "claim selects no volume", "selects tier=gold"),
    "fast": (mounts("fast"), "storage class does not fit", "class fast, which does not exist"),
    "late": (mounts("second"), "volume bound elsewhere", "bound to the claim broken/first"),
    "cloud": (mounts("cloud"), "volume not provisioned", "disks.example.com has made no volume"),
    "no-account": ({"serviceAccountName": "robot"}, "service account missing", "robot"),
    "no-class": ({"priorityClassName": "urgent"}, "pod class missing", "PriorityClass urgent"),
}
WAITING = ("gated", "cloud")
# By namespace, each with one workload: the component, the failure mode, and the summary.
REFUSED = {
    "cpu-quota": (
        "cpu-quota",
        "quota exceeded",
        "0 of its 1 requests.cpu, and refuses a pod that asks for 2",
    ),
    "pod-quota": ("pod-quota", "quota exceeded", "1 of its 1 pods"),
    "unstated": ("app", "resources not stated", "must specify limits.memory"),
    "ranged": ("app", "outside the limit range", "maximum cpu usage per Container is 1"),
    "restricted": ("app", "pod security violated", "restricted:latest"),
}


def deploy(admin, name, replicas=1, **spec):
    labels = {"app": name}
    spec = {"containers": [{"name": "app", "image": "app:1"}]} | spec
    template = {"metadata": {"labels": labels}, "spec": spec}
    body = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
    admin.create("Deployment", name, spec=body)


def add_node(admin, name, labels=None, **spec):
    room = {"cpu": "4", "memory": "8Gi", "pods": "50"}
    status = {"conditions": [{"type": "Ready", "status": "True"}], "allocatable": room}
    admin.create("Node", name, {"labels": {HOST: name, **(labels or {})}}, status=status)
    # The API server taints a new node as not ready, and no controller here takes that off.
    admin.change("Node", name, spec={"taints": None} | spec)


def add_claims(admin):
    def volume(name, **spec):
        usual = {"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"]}
        own = {"hostPath": {"path": "/data"}, "storageClassName": name}
        admin.create("PersistentVolume", name, spec=usual | own | spec)

    def claim(name, size="1Gi", **spec):
        usual = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}}
        admin.create("PersistentVolumeClaim", name, spec=usual | {"storageClassName": name} | spec)

    for name in ("large", "shared", "picky", "first"):
        volume(name)
    admin.create("StorageClass", "cloud", provisioner="disks.example.com")
    claim("first", volumeName="first")
    wait_until(lambda: admin.get("PersistentVolume", "first")["spec"].get("claimRef"), "binding")
    claim("second", storageClassName="first")
    claim("large", "5Gi")
    claim("shared", accessModes=["ReadWriteMany"])
    claim("picky", selector={"matchLabels": {"tier": "gold"}})
    claim("fast")
    claim("cloud")


def add_refusals(space):
    def limited(name, hard):
        admin = space(name)
        admin.create("ResourceQuota", "team", spec={"hard": hard})
        wait_until(lambda: admin.get("ResourceQuota", "team")["status"].get("used"), "the quota")
        return admin

    deploy(limited("cpu-quota", {"requests.cpu": "1"}), "app", **asks(cpu="2"))
    deploy(limited("pod-quota", {"pods": "1"}), "app", replicas=2)
    deploy(limited("unstated", {"limits.memory": "1Gi"}), "app")
    ranged = space("ranged")
    ranged.create(
        "LimitRange", "small", spec={"limits": [{"type": "Container", "max": {"cpu": "1"}}]}
    )
    large = {"name": "app", "image": "app:1", "resources": {"limits": {"cpu": "2"}}}
    deploy(ranged, "app", containers=[large])
    deploy(space("restricted", {"pod-security.kubernetes.io/enforce": "restricted"}), "app")


def is_decided(admin):
    """Each Deployment's pods have been refused, or have a node or the scheduler's reason."""
    replica_sets = admin.get("ReplicaSet")["items"]
    refused = sum(bool(it["status"].get("conditions")) for it in replica_sets)
    pods = admin.get("Pod")["items"]
    decided = all(pod["spec"].get("nodeName") or pod["status"].get("conditions") for pod in pods)
    wanted = sum(it["spec"]["replicas"] for it in admin.get("Deployment")["items"])
    return decided and refused + len(pods) == wanted


@pytest.fixture(scope="module")
def broken(kubernetes_server):
    server, spaces = kubernetes_server, []

    def space(name, labels=None):
        spaces.append(admin := Admin(server.client, server.folder, name))
        admin.create("Namespace", name, {"labels": labels})
        wait_until(lambda: admin.get("ServiceAccount")["items"], "the default account")
        return admin

    argv = [kubernetes_programs() / "kube-scheduler", f"--kubeconfig={server.folder}/kubeconfig"]
    with running(
        [*argv, "--secure-port=0", "--leader-elect=false"], server.folder / "scheduler.log"
    ):
        add_node(server, "node-a", {"disk-type": "ssd"})
        gpu = {"key": "gpu", "value": "yes", "effect": "NoSchedule"}
        add_node(server, "node-gpu", {"pool": "gpu"}, taints=[gpu])
        add_node(server, "node-old", {"pool": "old"}, unschedulable=True)
        admin, well = space("broken"), space("well")
        for each in (admin, well):
            ports = [HOST_PORT] if each is admin else []
            deploy(each, "anchor", containers=[{"name": "app", "image": "app:1", "ports": ports}])
            wait_until(partial(is_decided, each), "the scheduler")
            each.settle("anchor")
        add_claims(admin)
        for name, (spec, *_) in PENDING.items():
            deploy(admin, name, **spec)
        add_refusals(space)
        for each in spaces:
            wait_until(partial(is_decided, each), f"the pods of {each.namespace}")
    yield server
    server.call("DELETE", "Node")


@pytest.fixture(scope="module")
def kubeconfig(broken, tmp_path_factory):
    """With the shipped read role, by a plugin, as a cloud's own command line would write it."""
    folder = tmp_path_factory.mktemp("kubeconfig")
    token = broken.call("POST", "ServiceAccount", "aiops-read/token", json={})["status"]["token"]
    nobody = broken.call("POST", "ServiceAccount", "aiops-write/token", json={})["status"]["token"]
    credential = json.dumps({"status": {"token": token}})
    plugin = {"apiVersion": "client.authentication.k8s.io/v1", "command": sys.executable}
    users = {
        "reader": {"exec": plugin | {"args": ["-c", f"print({credential!r})"]}},
        "nobody": {"token": nobody},
        "expired": {"token": "sesame-12345"},
    }
    authority = str(broken.folder / "apiserver.crt")
    server = {"server": str(broken.client.base_url), "certificate-authority": authority}
    config = {
        "current-context": "reader",
        "clusters": [{"name": "test", "cluster": server}],
        "users": [{"name": name, "user": user} for name, user in users.items()],
        "contexts": [{"name": it, "context": {"cluster": "test", "user": it}} for it in users],
    }
    (folder / "config").write_text(yaml.safe_dump(config))
    return str(folder / "config")


def diagnose(kubeconfig, *arguments):
    return CliRunner().invoke(main, ["diagnose", "--kubeconfig", kubeconfig, *arguments])


@pytest.fixture(scope="module")
def report(kubeconfig, tmp_path_factory):
    """Of the whole cluster, from a process that has no database and no data folder."""
    data = tmp_path_factory.mktemp("no-data") / "data"
    env = {"AIOPS_DATA_DIR": str(data), "PYTHONPATH": ":".join(sys.path), "KUBECONFIG": kubeconfig}
    argv = [sys.executable, "-m", "aiops", "diagnose", "--json", "--kubeconfig"]
    done = subprocess.run(argv, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 1 and not data.exists(), done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("name", [it for it in PENDING if it not in WAITING])
def test_a_pod_that_gets_no_node_is_explained_down_to_the_field(report, name):
    _, failure_mode, said = PENDING[name]

    (cause,) = [
        it for it in report["causes"] if (it["namespace"], it["component"]) == ("broken", name)
    ]

    assert cause["failure_mode"] == failure_mode and said in cause["summary"], cause
    assert cause["advice"] and cause["confirmed"]


def test_a_gate_or_a_provisioner_is_blamed_only_once_it_has_had_its_time(kubeconfig, report):
    connection = login_from(kubeconfig, namespaces=["broken"]).connection
    later = examine(connection, Question(time.time() + 900, [], lambda labels: Resource()))
    found = {it.resource.service: it for it in later.causes}

    assert "gated" not in [it["component"] for it in report["causes"]]
    for name in WAITING:
        _, failure_mode, said = PENDING[name]
        assert found[name].sign.failure_mode == failure_mode
        assert said in findings_of(found[name], time.time())[0].sentence


@pytest.mark.parametrize("namespace", REFUSED)
def test_a_refused_pod_is_blamed_on_what_refuses_it(report, namespace):
    component, failure_mode, said = REFUSED[namespace]

    (cause,) = [it for it in report["causes"] if it["namespace"] == namespace]

    assert (cause["component"], cause["failure_mode"]) == (component, failure_mode)
    assert said in cause["summary"] and cause["confirmed"]
    assert f"Deployment {namespace}/app has 0 of its" in " ".join(cause["breaks"])


def test_the_read_role_can_list_all_that_is_read(report):
    assert not [text for text in report["unread"] if "may not list" in text or "Slice" in text]


def test_a_namespace_or_a_name_narrows_it(kubeconfig):
    well = diagnose(kubeconfig, "--namespace", "well")
    named = diagnose(kubeconfig, "--namespace", "broken", "cordoned")

    assert well.exit_code == 0 and "Nothing is wrong" in well.output, well.output
    assert named.exit_code == 1 and "2. " not in named.output
    assert "1. broken/cordoned: nodes cordoned (confirmed)" in named.output
    assert "kubectl uncordon node-old" in named.output


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--namespace", "brokn"], "There is no namespace brokn"),
        (["--namespace", "broken", "cordond"], "There are, among others: cordoned"),
        (["--context", "other"], "no context called 'other'. It has: reader, nobody, expired"),
        (["--context", "nobody"], "If this account may read only some namespaces, name one."),
        (["--context", "expired"], "HTTP 401"),
    ],
)
def test_what_keeps_it_from_looking_is_named(kubeconfig, arguments, said):
    result = diagnose(kubeconfig, *arguments)

    assert result.exit_code == 2 and said in result.output, result.output
    assert "sesame" not in result.output
