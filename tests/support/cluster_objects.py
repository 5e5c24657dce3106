"""Objects as a kubelet would leave them, since none can run here."""

from dataclasses import replace
from datetime import UTC, datetime

from aiops.integrations.kubernetes.diagnosis.examining import examine_cluster
from bench.kubernetes.recorded import Recorded
from incidents.catalog.resource import Resource
from incidents.investigation.diagnose import diagnose
from incidents.investigation.look.question import Question

NOW = datetime(2030, 1, 31, 3, 0, tzinfo=UTC).timestamp()
NORMAL = ("Killing", "ScalingReplicaSet", "TriggeredScaleUp", "ExternalProvisioning")


def ago(seconds):
    return datetime.fromtimestamp(NOW - seconds, UTC).isoformat()


def waiting(reason, message=""):
    return {"ready": False, "state": {"waiting": {"reason": reason, "message": message}}}


def crashing(exit_code=1, reason="Error", lived=5, restarts=4):
    end = {
        "exitCode": exit_code,
        "reason": reason,
        "startedAt": ago(60 + lived),
        "finishedAt": ago(60),
    }
    return waiting("CrashLoopBackOff") | {
        "restartCount": restarts,
        "lastState": {"terminated": end},
    }


def running(*, ready=True, since=600):
    return {"ready": ready, "started": True, "state": {"running": {"startedAt": ago(since)}}}


class Shop:
    """One namespace, on two nodes."""

    def __init__(self):
        self.recorded = Recorded(NOW, "shop", [], {}, {}, {})
        for name in ("shop", "kube-system"):
            self.add("Namespace", name, namespace=None)
        ready = [{"type": "Ready", "status": "True"}]
        self.nodes = {
            name: self.add("Node", name, None, age=9e6, status={"conditions": list(ready)})
            for name in ("node-1", "node-2")
        }

    def add(self, kind, name, namespace="shop", *, age=600, owner=None, labels=None, **body):
        metadata = {"name": name, "uid": f"{kind}/{name}", "creationTimestamp": ago(age)}
        metadata |= {"labels": labels or {}} | ({"namespace": namespace} if namespace else {})
        if owner:
            named = {key: owner["metadata"][key] for key in ("name", "uid")}
            metadata["ownerReferences"] = [named | {"kind": owner["kind"], "controller": True}]
        thing = {"kind": kind, "metadata": metadata, "spec": {}, "status": {}} | body
        self.recorded.objects.append(thing)
        return thing

    def app(self, name, state=None, *, env=None, port=8080, service=True, spec=None, **more):
        """A Deployment with one pod and a Service. `more` goes to its container, or to `pod`."""
        placed = {key: more.pop(key) for key in ("age", "node", "namespace") if key in more}
        container = {"name": "app", "image": f"{name}:1", "ports": [{"containerPort": port}]}
        container["env"] = [{"name": key, "value": value} for key, value in (env or {}).items()]
        template = {
            "metadata": {"labels": {"app": name}},
            "spec": {"containers": [container | more]},
        }
        template["spec"] |= spec or {}
        namespace, age = placed.get("namespace", "shop"), placed.get("age", 600)
        deployment = self.add(
            "Deployment", name, namespace, age=age, status={"observedGeneration": 1}
        )
        deployment["spec"] = {"replicas": 1, "template": template}
        pod = self.revise(deployment, 1, state, age=age, node=placed.get("node", "node-1"))
        if service:
            self.service(
                name, port, namespace=namespace, age=age, **({} if service is True else service)
            )
        return pod

    def revise(self, deployment, number, state=None, *, age=600, node="node-1", **container):
        """Roll out its template with `container` changed, and return the new pod."""
        name, namespace = (deployment["metadata"][key] for key in ("name", "namespace"))
        old = deployment["spec"]["template"]
        first, *others = old["spec"]["containers"]
        template = old | {"spec": old["spec"] | {"containers": [first | container, *others]}}
        deployment["spec"]["template"] = template
        spec = {"replicas": 1, "template": template}
        replicas = self.add(
            "ReplicaSet", f"{name}-{number}", namespace, age=age, owner=deployment, spec=spec
        )
        replicas["metadata"]["annotations"] = {"deployment.kubernetes.io/revision": str(number)}
        return self.pod(f"{name}-{number}-x", replicas, template, state, age=age, node=node)

    def pod(self, name, owner, template, state=None, *, age=600, node="node-1"):
        first = {"name": "app", "restartCount": 0} | (state or running())
        others = [running() | {"name": it["name"]} for it in template["spec"]["containers"][1:]]
        status = {"phase": "Running", "containerStatuses": [first, *others]}
        status["conditions"] = [{"type": "Ready", "status": str(first["ready"])}]
        return self.add(
            "Pod",
            name,
            owner["metadata"]["namespace"],
            age=age,
            owner=owner,
            labels=template["metadata"]["labels"],
            spec=template["spec"] | {"nodeName": node},
            status=status,
        )

    def service(self, name, port, *, namespace="shop", age=600, selector=None, **its_port):
        spec = {"selector": selector or {"app": name}, "ports": [{"port": port} | its_port]}
        spec["clusterIP"] = f"10.96.0.{len(self.recorded.objects)}"
        return self.add("Service", name, namespace, age=age, spec=spec)

    def template(self, **labels):
        container = {"name": "app", "image": "app:1", "ports": [{"containerPort": 8080}]}
        return {"metadata": {"labels": labels}, "spec": {"containers": [container]}}

    def custom(self, kind, name):
        """An owner that cannot be listed."""
        return {"kind": kind, "metadata": {"name": name, "namespace": "shop", "uid": name}}

    def pending(self, name, message, **more):
        pod = self.app(name, node=None, **more)
        refused = {"type": "PodScheduled", "status": "False", "message": message}
        pod["status"] = {"phase": "Pending", "conditions": [refused]}
        return pod

    def scale_to_zero(self, pod):
        self.recorded.objects.remove(pod)
        self.find("Deployment", pod["metadata"]["labels"]["app"])["spec"]["replicas"] = 0

    def by_hand(self, name, *endpoints):
        """A Service with no selector."""
        self.service(name, 8080)["spec"].pop("selector")
        labels = {"kubernetes.io/service-name": name}
        self.add("EndpointSlice", f"{name}-1", labels=labels, endpoints=list(endpoints) or None)

    def find(self, kind, name):
        return next(it for it in self.recorded.objects if it["metadata"]["uid"] == f"{kind}/{name}")

    def event(self, thing, reason, message, count=5, last=30):
        about = {"kind": thing["kind"], **thing["metadata"]}
        self.add(
            "Event",
            f"event-{len(self.recorded.objects)}",
            involvedObject=about,
            type="Normal" if reason in NORMAL else "Warning",
            reason=reason,
            message=message,
            count=count,
            firstTimestamp=ago(last + 200),
            lastTimestamp=ago(last),
        )

    def logs(self, pod, *lines, times=1, at=20):
        crashed = "lastState" in pod["status"]["containerStatuses"][0]
        logs = self.recorded.previous_logs if crashed else self.recorded.logs
        key = f"{pod['metadata']['namespace']}/{pod['metadata']['name']}/app"
        logs.setdefault(key, []).extend(f"{ago(at)} {line}" for line in lines * times)

    def question(self, *alarms):
        def examine(question):
            asked = replace(question, prometheus=self.recorded)
            return examine_cluster(self.recorded.cluster(), asked, [], Resource())

        return Question(NOW, alarms, lambda labels: Resource(), examiners={"cluster": examine})

    def report(self):
        return diagnose(self.question())

    def causes(self):
        return self.report().causes

    def cause(self):
        (only,) = self.causes()
        return only
