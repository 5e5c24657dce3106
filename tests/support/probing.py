"""Runs one probe or one action, as an investigation or the executor would."""

from aiops.connectors.models import Connection
from aiops.core import clock, jobs
from incidents.catalog import discovery
from incidents.catalog.resource import Resource
from incidents.catalog.topology import load_topology
from incidents.evidence.observer import Observer
from incidents.evidence.probes.base import Scope
from remediation.actions.base import Attempt
from remediation.calls import load_action, take_snapshot
from tests.support.jobs import run_jobs


def saved_connection(name, kind, config, secrets, access="read"):
    connection = Connection(name=name, kind=kind, access=access, config=config)
    connection.set_secrets(secrets)
    connection.full_clean()
    connection.save()
    return connection


def probed(probe, **args):
    return Observer(None, Scope(Resource(), clock.now(), clock.now()), "test").observe(probe, args)


def prepared(name, target, **args):
    """The action, and an attempt on the target as it is now."""
    action = load_action(name, args)
    snapshot = take_snapshot(action, target)
    return action, Attempt(target, "step-key", clock.now(), snapshot, snapshot)


def discovered():
    """Run discovery's jobs, and return the topology that triage would then use."""
    jobs.enqueue(discovery.DISCOVER_ALL)
    run_jobs(discovery.DISCOVER_ALL, discovery.DISCOVER)
    return load_topology()
