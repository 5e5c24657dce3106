"""A real etcd, API server and controller manager. With no kubelet, a test says how pods fare."""

import secrets
import ssl
from contextlib import ExitStack, contextmanager, suppress
from itertools import count

import httpx2
import pytest
import yaml

from aiops.core import clock
from aiops.integrations.kubernetes.client import plural
from aiops.integrations.kubernetes.workloads import outcome_of
from aiops.local import programs
from incidents.catalog.models import Target
from tests.support.paths import ROOT
from tests.support.probing import make_connection
from tests.support.servers import free_port, running, wait_until

ROLES = ROOT / "deploy" / "kubernetes-roles.yaml"
CLAIM = "PersistentVolumeClaim"
RBAC = "rbac.authorization.k8s.io"
VERSIONS = {
    "apps/v1": ["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet"],
    "autoscaling/v2": ["HorizontalPodAutoscaler"],
    "batch/v1": ["Job", "CronJob"],
    "networking.k8s.io/v1": ["Ingress", "NetworkPolicy"],
    "storage.k8s.io/v1": ["StorageClass"],
    "policy/v1": ["PodDisruptionBudget"],
    f"{RBAC}/v1": ["ClusterRole", "ClusterRoleBinding", "RoleBinding"],
}
UNSPACED = ["Namespace", "Node", "ClusterRole", "ClusterRoleBinding"]
UNSPACED += ["PersistentVolume", "StorageClass"]
CONTROLLERS = "deployment,replicaset,statefulset,disruption,job,resourcequota,"
CONTROLLERS += "persistentvolume-binder,serviceaccount,serviceaccount-token"
_numbers = count(1)


class Admin:
    """The cluster's administrator, in one namespace."""

    def __init__(self, client, folder, namespace):
        self.client, self.folder, self.namespace = client, folder, namespace

    def call(self, method, kind, name="", **content):
        version = next((f"apis/{v}" for v in VERSIONS if kind in VERSIONS[v]), "api/v1")
        within = "" if kind in UNSPACED else f"namespaces/{self.namespace}/"
        path = f"{version}/{within}{plural(kind)}/{name}".rstrip("/")
        reply = self.client.request(method, path, **content)
        assert reply.is_success, reply.text
        return reply.json()

    def get(self, kind, name=""):
        return self.call("GET", kind, name)

    def create(self, kind, name, metadata=None, **body):
        return self.call("POST", kind, json={"metadata": {"name": name, **(metadata or {})}} | body)

    def change(self, kind, name, **patch):
        merge = {"Content-Type": "application/merge-patch+json"}
        return self.call("PATCH", kind, name, json=patch, headers=merge)

    def grant(self, kind, role):
        self.create(
            kind,
            role,
            roleRef={"apiGroup": RBAC, "kind": "ClusterRole", "name": role},
            subjects=[{"kind": "ServiceAccount", "name": "aiops-write", "namespace": "aiops"}],
        )

    def connection(self, access, **config):
        accounts = Admin(self.client, self.folder, "aiops")
        issued = accounts.call("POST", "ServiceAccount", f"aiops-{access}/token", json={})
        config |= {
            "url": str(self.client.base_url),
            "ca_certificate": (self.folder / "apiserver.crt").read_text(),
            "namespaces": [self.namespace],
        }
        token = {"token": issued["status"]["token"]}
        return make_connection(f"cluster-{access}", "kubernetes", config, token, access)

    def deploy(self, name="cart", replicas=2, kind="Deployment", node=None, **metadata):
        """Returns its target, once its first pods exist."""
        self.start(name, replicas, kind, node, **metadata)
        return self.target(name, "workload", service=name, config={"kind": kind, "name": name})

    def start(self, name="cart", replicas=2, kind="Deployment", node=None, **metadata):
        template = {
            "metadata": {"labels": {"app": name}},
            "spec": {"containers": [container(f"{name}:1")], "nodeName": node},
        }
        spec = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}}
        self.create(kind, name, metadata, spec=spec | {"template": template})
        first = replicas if kind == "Deployment" else 1
        wait_until(lambda: len(self.pods(name)) >= first, "pods")

    def release(self, name, image):
        spec = {"template": {"spec": {"containers": [container(image)]}}}
        self.change("Deployment", name, spec=spec)
        self.settle(name)

    def target(self, name, kind, **fields):
        return Target.objects.create(
            name=name,
            kind=kind,
            namespace=self.namespace,
            connection=self.reader,
            write_connection=self.writer,
            **fields,
        )

    def pods(self, app):
        found = self.call("GET", "Pod", params={"labelSelector": f"app={app}"})["items"]
        return [pod["metadata"]["name"] for pod in found]

    def settle(self, name):
        """Report each pod of a Deployment as ready, until its rollout is complete."""
        ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}

        def complete():
            for pod in self.pods(name):
                # The rollout may have removed it by now.
                with suppress(AssertionError):
                    self.change("Pod", f"{pod}/status", status=ready)
            now = self.get("Deployment", name)
            counts = ["replicas", "updatedReplicas", "availableReplicas"]
            return now["status"].get("observedGeneration") == now["metadata"]["generation"] and all(
                now["status"].get(key, 0) == now["spec"]["replicas"] for key in counts
            )

        wait_until(complete, "the rollout")

    def crash(self, pod, reason="OOMKilled", code=137):
        ended = {"reason": reason, "exitCode": code, "finishedAt": clock.now().isoformat()}
        crashing = {
            "name": "app",
            "restartCount": 4,
            "state": {"waiting": {"reason": "CrashLoopBackOff"}},
            "lastState": {"terminated": ended},
        }
        unready = [{"type": "Ready", "status": "False"}]
        status = {"phase": "Running", "containerStatuses": [crashing], "conditions": unready}
        self.change("Pod", f"{pod}/status", status=status)

    def add_claim(self, name, growable=True):
        """A bound one, of 10Gi."""
        kind = f"{self.namespace}-{name}"
        self.create(
            "StorageClass", kind, provisioner="example.com/disks", allowVolumeExpansion=growable
        )
        terms = {"storageClassName": kind, "accessModes": ["ReadWriteOnce"]}
        size = {"storage": "10Gi"}
        volume = terms | {"capacity": size, "hostPath": {"path": "/data"}}
        self.create("PersistentVolume", kind, spec=volume)
        self.create(CLAIM, name, spec=terms | {"resources": {"requests": size}, "volumeName": kind})
        wait_until(lambda: self.get(CLAIM, name)["status"]["phase"] == "Bound", "the claim")

    def fail_job(self, name, metadata=None):
        """The controller ends it at its deadline."""
        self.create("Job", name, metadata, spec=job_spec(activeDeadlineSeconds=1))
        wait_until(lambda: outcome_of(self.get("Job", name)) == "Failed", "the Job to fail")

    def allow_changes(self):
        self.writer.config |= {"write_namespaces": [self.namespace], "write_nodes": True}
        self.writer.save()

    def add_node(self, name, **status):
        ready = {"conditions": [{"type": "Ready", "status": "True"}]}
        self.create("Node", name, status=ready | status)


def job_spec(**more):
    pod = {"restartPolicy": "Never", "containers": [container("job:1")]}
    return {"template": {"spec": pod}} | more


def container(image):
    return {"name": "app", "image": image, "resources": {"limits": {"memory": "256Mi"}}}


def _start_api_server(stack, programs_folder, folder, token):
    from cryptography.hazmat.primitives import serialization as forms
    from cryptography.hazmat.primitives.asymmetric import ec

    store_port, port = free_port(), free_port()
    store, peers = f"http://127.0.0.1:{store_port}", f"http://127.0.0.1:{free_port()}"
    etcd = [
        programs_folder / "etcd",
        f"--data-dir={folder / 'etcd'}",
        f"--listen-client-urls={store}",
        f"--advertise-client-urls={store}",
        f"--listen-peer-urls={peers}",
        f"--initial-advertise-peer-urls={peers}",
        f"--initial-cluster=default={peers}",
    ]
    stack.enter_context(running(etcd, folder / "etcd.log", store_port))
    key = ec.generate_private_key(ec.SECP256R1()).private_bytes(
        forms.Encoding.PEM, forms.PrivateFormat.TraditionalOpenSSL, forms.NoEncryption()
    )
    (folder / "accounts.key").write_bytes(key)
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    server = [
        programs_folder / "kube-apiserver",
        f"--etcd-servers={store}",
        f"--secure-port={port}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        "--service-cluster-ip-range=10.96.0.0/16",
        "--cert-dir=.",
        "--token-auth-file=tokens.csv",
        "--authorization-mode=RBAC",
        "--service-account-issuer=test",
        "--service-account-key-file=accounts.key",
        "--service-account-signing-key-file=accounts.key",
    ]
    process = stack.enter_context(running(server, folder / "apiserver.log", port, cwd=folder))
    # A graceful stop takes many seconds, and nothing here is worth keeping.
    stack.callback(process.kill)
    return f"https://127.0.0.1:{port}"


def _start_controllers(stack, programs_folder, folder, url, token, controllers):
    server = {"server": url, "certificate-authority": "apiserver.crt"}
    config = {
        "clusters": [{"name": "test", "cluster": server}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    (folder / "kubeconfig").write_text(yaml.safe_dump(config))
    manager = [
        programs_folder / "kube-controller-manager",
        f"--kubeconfig={folder / 'kubeconfig'}",
        f"--controllers={controllers}",
        f"--service-account-private-key-file={folder / 'accounts.key'}",
        "--pvclaimbinder-sync-period=1s",
        "--secure-port=0",
        "--leader-elect=false",
        "--kube-api-qps=200",
    ]
    stack.enter_context(running(manager, folder / "controllers.log"))


def kubernetes_programs():
    return programs.install("kubernetes", ["etcd", "kubernetes-server=1.34"]) / "bin"


@contextmanager
def running_kubernetes(folder, controllers=CONTROLLERS):
    """Leaves an administrator's `kubeconfig` in the folder."""
    binaries, token = kubernetes_programs(), secrets.token_hex()
    with ExitStack() as stack:
        url = _start_api_server(stack, binaries, folder, token)
        client = httpx2.Client(
            base_url=url,
            verify=ssl.create_default_context(cafile=folder / "apiserver.crt"),
            headers={"Authorization": f"Bearer {token}"},
            timeout=60,
            trust_env=False,
        )
        stack.enter_context(client)
        wait_until(lambda: client.get("readyz").is_success, "the API server", seconds=180)
        _start_controllers(stack, binaries, folder, url, token, controllers)
        admin = Admin(client, folder, "aiops")
        for thing in yaml.safe_load_all(ROLES.read_text()):
            admin.call("POST", thing["kind"], json=thing)
        admin.grant("ClusterRoleBinding", "aiops-cordon")
        yield admin


@pytest.fixture(scope="session")
def kubernetes_server(tmp_path_factory):
    with running_kubernetes(tmp_path_factory.mktemp("kubernetes")) as admin:
        yield admin


@pytest.fixture
def cluster(kubernetes_server, db):
    """A new namespace, and connections with just the shipped roles. Use xdist_group kubernetes."""
    admin = Admin(kubernetes_server.client, kubernetes_server.folder, f"shop-{next(_numbers)}")
    admin.create("Namespace", admin.namespace)
    wait_until(lambda: admin.get("ServiceAccount")["items"], "the default account")
    admin.grant("RoleBinding", "aiops-write")
    admin.reader, admin.writer = admin.connection("read"), admin.connection("write")
    yield admin
    admin.call("DELETE", "Node")
