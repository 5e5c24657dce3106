"""Times `aiops diagnose` on a real API server: python -m bench.kubernetes.speed [WORKLOADS...]

Each workload is a Deployment with two revisions, two pods and a Service, fifty to a namespace.
One in twenty crashes. There is no kubelet, so every log is refused at once.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import django

PER_NAMESPACE = 50
END = {"exitCode": 1, "reason": "Error"}
WELL = {"ready": True, "restartCount": 0, "state": {"running": {}}}
CRASHING = {"ready": False, "restartCount": 5, "lastState": {"terminated": END}}
CRASHING["state"] = {"waiting": {"reason": "CrashLoopBackOff"}}


def owned_by(owner):
    named = {key: owner["metadata"][key] for key in ("name", "uid")}
    kind = {key: owner[key] for key in ("kind", "apiVersion")}
    return {"ownerReferences": [named | kind | {"controller": True}]}


def add_workload(admin, number):
    name, crashes = f"app-{number}", number % 20 == 0
    labels, port = {"app": name}, {"containerPort": 8080}
    env = [{"name": f"SETTING_{n}", "value": "x" * 30} for n in range(15)]
    env.append({"name": "NEXT_ADDR", "value": f"app-{number - number % PER_NAMESPACE + 1}:8080"})
    pod = {"containers": [{"name": "app", "image": f"{name}:2", "env": env, "ports": [port]}]}
    template = {"metadata": {"labels": labels}, "spec": pod}
    spec = {"replicas": 2, "selector": {"matchLabels": labels}, "template": template}
    owner = owned_by(admin.create("Deployment", name, spec=spec))
    for revision, replicas in ((1, 0), (2, 2)):
        noted = {"annotations": {"deployment.kubernetes.io/revision": str(revision)}}
        its = spec | {"replicas": replicas}
        replica_set = admin.create("ReplicaSet", f"{name}-{revision}", owner | noted, spec=its)
    state = {"name": "app", "image": "", "imageID": ""} | (CRASHING if crashes else WELL)
    ready = [{"type": "Ready", "status": str(not crashes)}]
    status = {"phase": "Running", "conditions": ready, "containerStatuses": [state]}
    for each in (f"{name}-2-a", f"{name}-2-b"):
        metadata = owned_by(replica_set) | {"labels": labels}
        admin.create("Pod", each, metadata, spec=pod | {"nodeName": "node-1"})
        admin.change("Pod", f"{each}/status", status=status)
    admin.create("Service", name, spec={"selector": labels, "ports": [{"port": 8080}]})


def timed(kubeconfig):
    argv = [sys.executable, "-m", "aiops", "diagnose", "--json", "--kubeconfig", kubeconfig]
    with tempfile.TemporaryFile() as output:
        began, process = time.monotonic(), subprocess.Popen(argv, stdout=output)
        *_, used = os.wait4(process.pid, 0)
        seconds = time.monotonic() - began
        output.seek(0)
        causes = len(json.load(output)["causes"])
    cpu, megabytes = used.ru_utime + used.ru_stime, used.ru_maxrss / 1024
    return f"{seconds:.1f} s, {cpu:.1f} s of CPU, {megabytes:.0f} MB, {causes} causes"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", type=int, nargs="*", default=[100, 2000])
    sizes = sorted(parser.parse_args().workloads)
    os.environ |= {"AIOPS_SECRET_KEY": "only-for-this", "DJANGO_SETTINGS_MODULE": "aiops.settings"}
    django.setup()
    # It imports the models.
    from tests.support.kubernetes import Admin, running_kubernetes

    with (
        tempfile.TemporaryDirectory() as folder,
        running_kubernetes(Path(folder), controllers="namespace") as server,
        ThreadPoolExecutor(8) as pool,
    ):
        server.add_node("node-1")
        for made, size in zip([0, *sizes], sizes, strict=False):
            for first in range(made, size, PER_NAMESPACE):
                admin = Admin(server.client, server.folder, f"team-{first}")
                admin.create("Namespace", admin.namespace)
                admin.create("ServiceAccount", "default")
                list(pool.map(partial(add_workload, admin), range(first, first + PER_NAMESPACE)))
            print(f"{size} workloads: {timed(f'{folder}/kubeconfig')}", flush=True)


if __name__ == "__main__":
    main()
