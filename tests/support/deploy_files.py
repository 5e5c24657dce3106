"""Runs Helm and other programs on the files in deploy/."""

import json
import subprocess

import yaml

from aiops.local import programs
from aiops.local.stack import QUEUES
from tests.support.paths import ROOT

DEPLOY = ROOT / "deploy"
PARTS = {"migrate", "web", "scheduler", "chat", *QUEUES}
HOME, WATCHED = "aiops-home", "aiops-watched"


def run(*argv, **options):
    return subprocess.run(list(map(str, argv)), capture_output=True, text=True, **options)


def helm(folder, *arguments, **values):
    program = programs.install("helm", ["kubernetes-helm"]) / "bin" / "helm"
    (folder / "values.json").write_text(json.dumps({"publicUrl": "https://a.example"} | values))
    options = [f"--namespace={HOME}", f"--values={folder / 'values.json'}"]
    # It sees no cluster but the one that a test names.
    variables = {"HOME": str(folder), "KUBECONFIG": str(folder / "none")}
    return run(program, *arguments, "ops", DEPLOY / "helm" / "aiops", *options, env=variables)


def rendered(folder, **values):
    done = helm(folder, "template", **values)
    assert done.returncode == 0, done.stderr
    return list(filter(None, yaml.safe_load_all(done.stdout)))
