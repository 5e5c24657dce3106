"""Runs one probe or one action, as an investigation or the executor would."""

from dataclasses import replace

from aiops.connectors.models import Connection
from aiops.core import clock
from aiops.jobs import queue
from incidents.catalog import discovery
from incidents.catalog.models import Target
from incidents.catalog.resource import Resource
from incidents.catalog.topology import load_topology
from incidents.evidence.observer import Observer
from incidents.evidence.probes.base import Scope
from remediation.actions.base import Attempt
from remediation.actions.calls import load_action, take_snapshot
from tests.support.jobs import run_jobs


def make_connection(name, kind, config=None, secrets=None, access="read"):
    connection = Connection(name=name, kind=kind, config=config or {}, access=access)
    connection.set_secrets(secrets or {})
    connection.full_clean()
    connection.save()
    return connection


def make_target(name, kind, connection, writer=None, config=None, **resource):
    target = Target(name=name, kind=kind, config=config or {}, **resource or {"service": "cart"})
    target.connection, target.write_connection = connection, writer
    target.full_clean()
    target.save()
    return target


def observe(probe, scope=None, **args):
    """Run a probe for an incident on the service "cart"; `scope` overrides parts of its scope."""
    now = clock.now()
    whole = replace(Scope(Resource(service="cart"), now, since=now), **scope or {})
    return Observer(None, whole, "test").observe(probe, args)


def probed(probe, **args):
    """As `observe`, for an incident that names no resource."""
    return observe(probe, {"resource": Resource()}, **args)


def approved(action, target):
    """The attempt that the executor would make if the action were approved now."""
    snapshot = take_snapshot(action, target)
    return Attempt(target, "step-key", clock.now(), snapshot, snapshot)


def prepared(name, target, **args):
    """The action, and an attempt on the target as it is now."""
    action = load_action(name, args)
    return action, approved(action, target)


def discovered():
    """Run discovery's jobs, and return the topology that triage would then use."""
    queue.enqueue(discovery.DISCOVER_ALL)
    run_jobs(discovery.DISCOVER_ALL, discovery.DISCOVER)
    return load_topology()
