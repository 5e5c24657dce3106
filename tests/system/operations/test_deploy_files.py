"""The files in deploy/, read by the programs that they are for."""

import re

import pytest

from tests.support.deploy_files import HOME, PARTS, WATCHED, helm, rendered
from tests.support.servers import wait_until


@pytest.mark.xdist_group("kubernetes")
def test_a_real_api_server_takes_the_chart_and_its_roles_allow_no_more(kubernetes_server, tmp_path):
    admin = kubernetes_server
    strict = {"pod-security.kubernetes.io/enforce": "restricted"}
    admin.create("Namespace", HOME, {"labels": strict})
    admin.create("Namespace", WATCHED)
    values = {"rbac": {"writeNamespaces": [WATCHED]}, "ingress": {"enabled": True}}

    # With no kubelet the hooks would never end, so their jobs are sent apart.
    kubeconfig = f"--kubeconfig={admin.folder / 'kubeconfig'}"
    done = helm(tmp_path, "install", kubeconfig, "--no-hooks", **values)
    assert (done.returncode, re.findall("(?i).*warning.*", done.stderr)) == (0, []), done.stderr
    jobs = f"apis/batch/v1/namespaces/{HOME}/jobs?fieldValidation=Strict"
    for job in (thing for thing in rendered(tmp_path) if thing["kind"] == "Job"):
        assert admin.client.post(jobs, json=job).status_code == 201

    def admitted():
        pods = admin.client.get(f"api/v1/namespaces/{HOME}/pods").json()["items"]
        return {pod["spec"]["containers"][0]["name"] for pod in pods} == {*PARTS, "connect"}

    wait_until(admitted, "a pod of each part to pass the restricted standard")

    def may(account, verb, resource, namespace=WATCHED):
        group, _, resource = resource.rpartition("/")
        asked = {"verb": verb, "group": group, "resource": resource, "namespace": namespace}
        spec = {"user": f"system:serviceaccount:{HOME}:ops-{account}", "resourceAttributes": asked}
        review = "apis/authorization.k8s.io/v1/subjectaccessreviews"
        return admin.client.post(review, json={"spec": spec}).json()["status"]["allowed"]

    assert may("read", "list", "pods")
    assert may("write", "list", "pods")
    assert may("write", "patch", "apps/deployments")
    assert not may("read", "patch", "apps/deployments")
    assert not may("write", "patch", "apps/deployments", HOME)
    assert not may("write", "delete", "apps/deployments")
    assert not may("write", "patch", "nodes", "")
    assert not may("write", "get", "secrets")
    assert not may("read", "get", "secrets")
