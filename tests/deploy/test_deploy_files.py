import json
import re
import shutil
import sys
import tomllib
from itertools import product

import click
import yaml

from aiops.cli import main
from aiops.connectors.models import Connection
from aiops.connectors.sealing import PRIVATE_KEY, PUBLIC_KEY
from aiops.integrations.kubernetes.read_account import RULES
from aiops.local import programs
from aiops.local.stack import DRAIN_SECONDS
from incidents.alerts.ingest.webhook import LARGEST_BODY
from tests.support.deploy_files import DEPLOY, HOME, PARTS, helm, rendered, run
from tests.support.kubernetes import ROLES
from tests.support.servers import system_program
from tests.support.sites import aiops


def assert_aiops_takes(arguments):
    name, *rest = arguments
    main.get_command(click.Context(main), name).make_context(name, rest).close()


def allowed(rules):
    keys = ("apiGroups", "resources", "verbs")
    return {it for rule in rules for it in product(*map(rule.get, keys))}


def test_compose_runs_every_part_and_gives_the_write_key_to_one():
    compose = programs.install("compose", ["docker-compose"]) / "bin" / "docker-compose"
    argv = [compose, "--file", DEPLOY / "compose.yaml", "config", "--format=json"]
    names = ["POSTGRES_PASSWORD", "AIOPS_SECRET_KEY", PUBLIC_KEY, PRIVATE_KEY]
    given = {name: f"value-of-{name}" for name in names}
    # Reading the file takes no engine, and it must not find one.
    nowhere = {"DOCKER_HOST": "unix:///nonexistent/docker.sock"}

    done = run(*argv, env=given | nowhere)

    assert (done.returncode, done.stderr) == (0, "")
    services = json.loads(done.stdout)["services"]
    assert set(services) == PARTS | {"postgres", "valkey"}
    for part in PARTS:
        assert_aiops_takes(services[part]["command"])
    holders = [name for name, service in services.items() if given[PRIVATE_KEY] in str(service)]
    assert holders == ["remediation"]
    assert "openssl rand" in run(*argv, env=given | nowhere | {"AIOPS_SECRET_KEY": ""}).stderr


def test_the_image_runs_as_a_user_and_is_built_from_all_that_the_wheel_needs():
    lines = (DEPLOY / "Dockerfile").read_text()
    assert re.findall(r"^USER (\d+)", lines, re.M) == ["10001"]
    assert_aiops_takes(json.loads(re.search(r"^CMD (.*)", lines, re.M)[1]))
    sent = set(re.findall(r"^!(.*)", (DEPLOY.parent / ".dockerignore").read_text(), re.M))
    project = tomllib.loads((DEPLOY.parent / "pyproject.toml").read_text())
    wheel = project["tool"]["hatch"]["build"]["targets"]["wheel"]
    assert {*wheel["packages"], *wheel["force-include"], project["project"]["readme"]} <= sent


def test_systemd_accepts_the_units(tmp_path):
    analyze = system_program("systemd-analyze", package="systemd")
    for unit in (DEPLOY / "systemd").iterdir():
        text = unit.read_text().replace("%i", "remediation")
        assert_aiops_takes(re.search(r"^ExecStart=\S+ (.*)", text, re.M)[1].split())
        assert int(re.search(r"^TimeoutStopSec=(\d+)", text, re.M)[1]) >= DRAIN_SECONDS
        shutil.copy(unit, tmp_path)
        copy = tmp_path / unit.name
        copy.write_text(copy.read_text().replace("/opt/aiops/bin/aiops", sys.executable))

    units = [tmp_path / "aiops.service", tmp_path / "aiops-worker@remediation.service"]
    done = run(analyze, "verify", "--man=no", *units)

    # An unknown key is only a warning.
    assert (done.returncode, re.findall(".*aiops.*", done.stderr)) == (0, [])


def test_the_chart_gives_the_write_key_and_role_only_to_the_remediation_worker(tmp_path):
    things = rendered(tmp_path, rbac={"cordonNodes": True})

    pods = [
        thing["spec"]["template"]["spec"] for thing in things if "template" in thing.get("spec", {})
    ]
    pods = {pod["containers"][0]["name"]: pod for pod in pods}
    assert set(pods) == {*PARTS, "connect"}
    for pod in pods.values():
        # The file that one of them names is only in its pod.
        assert_aiops_takes(
            [re.sub("^/etc/.*", __file__, it) for it in pod["containers"][0]["args"]]
        )
        assert pod.get("serviceAccountName") or pod["automountServiceAccountToken"] is False
    for mark in PRIVATE_KEY, "'aiops-write'", "'ops-write'":
        assert [part for part, pod in pods.items() if mark in str(pod)] == ["remediation"]
    assert pods["remediation"]["terminationGracePeriodSeconds"] >= DRAIN_SECONDS

    def rules(among):
        roles = [thing for thing in among if thing["kind"] == "ClusterRole"]
        return {role["metadata"]["name"].rpartition("-")[2]: role["rules"] for role in roles}

    assert rules(things) == rules(yaml.safe_load_all(ROLES.read_text()))
    assert allowed(rules(things)["read"]) == allowed(RULES)
    assert "change itself" in helm(tmp_path, "template", rbac={"writeNamespaces": [HOME]}).stderr
    assert "Set publicUrl" in helm(tmp_path, "template", publicUrl="").stderr


def test_the_chart_connects_its_cluster_mounts_extra_volumes_and_takes_our_webhooks(db, tmp_path):
    volume, mount = (
        {"name": "ca", "secret": {"secretName": "ca"}},
        {"name": "ca", "mountPath": "/ca"},
    )
    things = rendered(
        tmp_path,
        rbac={"writeNamespaces": ["shop"]},
        connect={"config": {"cluster": "prod", "discover": False}},
        ingress={"enabled": True},
        extraVolumes=[volume],
        extraVolumeMounts=[mount],
    )
    by_kind = {thing["kind"]: thing for thing in things}

    (tmp_path / "own.yaml").write_text(by_kind["ConfigMap"]["data"]["connections.yaml"])
    aiops("apply", str(tmp_path / "own.yaml"))

    reader, writer = Connection.objects.filter(kind="kubernetes").order_by("access")
    assert reader.config == {"in_cluster": True, "cluster": "prod", "discover": False}
    assert (writer.config["write_namespaces"], writer.config.get("write_nodes")) == (
        ["shop"],
        False,
    )
    for pod in (
        it["spec"]["template"]["spec"] for it in things if it["kind"] in ("Deployment", "Job")
    ):
        assert volume in pod["volumes"]
        assert mount in pod["containers"][0]["volumeMounts"]
    notes = by_kind["Ingress"]["metadata"]["annotations"]
    assert int(notes["nginx.ingress.kubernetes.io/proxy-body-size"][:-1]) << 20 >= LARGEST_BODY
