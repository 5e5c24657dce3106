import subprocess
import sys

import pytest
from django.core.exceptions import ImproperlyConfigured

from aiops.core import registry
from incidents.evidence.probes import PROBES
from incidents.evidence.probes.base import Probe
from remediation.actions import catalogue
from remediation.actions.base import Action
from tests.support.manual import example_with
from tests.support.paths import ROOT

SITE = """
from aiops.connectors.kinds import ConnectionKind
from aiops.core.registry import Integration
from aiops.core.types import Schema
from incidents.catalog.target_kinds import TargetKind
from incidents.evidence.probes.targets import TargetProbe
from remediation.actions.base import Action

class Depth(TargetProbe):
    name = {probe!r}
    gives = dict(depth="How many wait.")

class Purge(Action):
    name = "purge_queue"

integration = Integration(
    {name!r},
    "Acme Queue",
    connections=[ConnectionKind("acme", Schema, Schema, str)],
    probes=[Depth],
    actions=[Purge],
    target_kinds=[TargetKind("queue", "Queue", Schema, ("acme",))],
)
"""
RUNBOOK = """
name: queue-is-deep
title: The queue is deep
detect: {alerts: [QueueDeep]}
diagnose:
  failure_mode: backlog
  cause: The queue is deep.
  checks: [{probe: queue_depth, op: ">", value: 10}]
action: [{action: purge_queue}]
"""
USES = """
import django
django.setup()
from django.apps import apps
from django.db.migrations.autodetector import MigrationAutodetector
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.state import ProjectState
from aiops.connectors.kinds import connection_kind
from aiops.core.registry import integrations
from incidents.catalog.models import Target
from runbooks.versions import library

loader = MigrationLoader(None)
changes = MigrationAutodetector(loader.project_state(), ProjectState.from_apps(apps))
print(
    integrations()["acme"].folder.name,
    connection_kind("acme").name,
    Target(kind="queue").get_kind_display(),
    "queue-is-deep" in [each.name for each in library()],
    changes.changes(loader.graph).get("catalog"),
)
"""


def install(folder, name="acme", probe="queue_depth"):
    (folder / "acme_queue/runbooks").mkdir(parents=True)
    (folder / "acme_queue/__init__.py").write_text(SITE.format(name=name, probe=probe))
    (folder / "acme_queue/runbooks/queue-is-deep.yaml").write_text(RUNBOOK)
    (info := folder / "acme_queue-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: acme-queue\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[aiops.integrations]\nacme = acme_queue\n")


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    registry.integrations.cache_clear()
    yield tmp_path
    sys.modules.pop("acme_queue", None)
    registry.integrations.cache_clear()


def test_a_sites_package_brings_all_its_parts_and_needs_no_migration(tmp_path, monkeypatch):
    install(tmp_path)
    monkeypatch.setenv("PYTHONPATH", f"{ROOT}:{tmp_path}")

    ran = subprocess.run([sys.executable, "-c", USES], capture_output=True, text=True)

    assert ran.stdout.split() == ["acme_queue", "acme", "Queue", "True", "None"], ran.stderr


def test_the_manuals_action_is_found_through_its_entry_point(site):
    example = example_with("class SetRateLimit")
    (site / "acme_queue.py").write_text(example)
    (info := site / "acme_queue-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: acme-queue\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[aiops.actions]\nlimit = acme_queue:SetRateLimit\n")

    assert catalogue.__wrapped__()["set_rate_limit"](per_second=20).target_kinds == ("endpoint",)


@pytest.mark.parametrize("taken", [{"name": "hosts"}, {"probe": "memory"}])
def test_a_name_that_is_taken_is_refused(site, taken):
    install(site, **taken)

    with pytest.raises(ImproperlyConfigured, match=repr(*taken.values())):
        registry.by_name("probes")


def test_each_probe_and_action_in_a_folder_is_declared():
    packages = [
        ".".join(path.parent.relative_to(ROOT).parts)
        for path in ROOT.glob("aiops/integrations/*/**/__init__.py")
    ]
    written = {
        name
        for package in packages
        for base in (Probe, Action)
        for name in registry.named_subclasses(package, base)
    }

    assert {"memory", "evict_pod"} <= written <= {*PROBES, *catalogue()}
