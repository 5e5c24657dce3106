"""One run: start, storm, faults, calm, and the records of it all."""

import time
from collections import defaultdict
from itertools import takewhile

from bench.faults.cluster import cluster_in
from bench.faults.injector import Injector
from bench.faults.safeguards import OVERLAPS
from bench.faults.verdict import Records
from bench.faults.watched import WatchedEstate
from bench.monitor import Monitor

# The run waits for as long as anything moves. This is longer than the estate's deadlines.
STANDSTILL_SECONDS = 360
_WORKING = "SELECT id FROM incidents_incident WHERE status NOT IN ('resolved', 'escalated')"
_UNFINISHED = f"""
    {_WORKING}
    UNION ALL SELECT id FROM alerts_delivery WHERE outcome = 'pending'
    UNION ALL SELECT id FROM alerts_inboxpartition
    UNION ALL SELECT id FROM remediation_execution WHERE settled_at IS NULL
    UNION ALL SELECT id FROM remediation_step WHERE state = 'started'
    UNION ALL SELECT id FROM notify_message WHERE due_at IS NOT NULL
    UNION ALL SELECT id FROM core_job WHERE kind = 'incident.announce'
        AND (due_at < now() OR attempts > 0)
"""
_REPLICAS = """
    SELECT name FROM catalog_replica JOIN catalog_service ON service_id = catalog_service.id
"""
# The incidents whose investigation came to an end, and whether a look had found anything.
_LOOKS = """
    SELECT incident_id, (
        SELECT bool_or(failure_mode <> '') FROM investigation_look AS look
        WHERE look.incident_id = diagnosis.incident_id
    ) FROM investigation_diagnosis AS diagnosis
"""


def run(folder, faults, alterations, say, seconds=float("inf")):
    """After `seconds` it begins no more faults, and judges those that it has made."""
    end = time.monotonic() + seconds
    with (
        WatchedEstate(services=50 + 2 * len(faults)) as estate,
        estate.watched(folder / "prometheus") as configuration,
        cluster_in(folder, alterations) as cluster,
    ):
        token = cluster.start(configuration)
        injector = Injector(cluster, estate, say)
        with Monitor(estate, cluster.web_ports, token) as monitor:
            monitor.start_storm(per_request=50, pause=0.4)
            monitor.start_breaking(pause=1.5, most_at_once=8)
            for fault in takewhile(lambda _: time.monotonic() < end, faults):
                injector.inject(fault)
            monitor.end_trouble()
            injector.end()
            say("All parts are back.")
            _wait_until_settled(cluster, estate, monitor, injector)
        return _collect(cluster, estate, monitor, injector)


def _wait_until_settled(cluster, estate, monitor, injector):
    last, since = None, time.monotonic()
    while time.monotonic() < since + STANDSTILL_SECONDS:
        injector.tend()
        quiet, unfinished = monitor.is_quiet(), sorted(cluster.query(_UNFINISHED))
        undiscovered = set(estate.scraped()) - {name for (name,) in cluster.query(_REPLICAS)}
        if quiet and not unfinished and not undiscovered:
            return
        if unfinished != last:
            last, since = unfinished, time.monotonic()
        time.sleep(0.5)


def _collect(cluster, estate, monitor, injector):
    cluster.require("aiops", "audit", "head")
    status, said = cluster.run("aiops", "audit", "verify")
    alerts = "SELECT instance, status FROM alerts_alert WHERE incident_id IS NOT NULL"
    escalations = """SELECT incident_id, count(*) FROM core_auditentry
        WHERE kind = 'transition' AND after #>> '{}' = 'escalated' GROUP BY 1"""
    endings = "SELECT last_event, count(*) FROM incidents_incident GROUP BY 1 ORDER BY 2 DESC"
    entered = """SELECT incident_id, after #>> '{}', date_part('epoch', at) FROM core_auditentry
        WHERE kind = 'transition' OR event = 'incident_opened' ORDER BY id"""
    histories = defaultdict(list)
    for incident, state, at in cluster.query(entered):
        histories[incident].append((state, at))
    return Records(
        acknowledged=monitor.acknowledged,
        answers=dict(monitor.answers),
        unattended=estate.unattended(),
        acts=estate.acts,
        pages=estate.pages,
        blows=injector.blows,
        mishaps=injector.mishaps,
        stalls=injector.stalls,
        stored=cluster.query(alerts),
        steps=cluster.steps("started_at IS NOT NULL"),
        working=[incident for (incident,) in cluster.query(_WORKING)],
        histories=histories,
        escalations=dict(cluster.query(escalations)),
        rings=estate.rings,
        scraped=estate.scraped(),
        discovered=[name for (name,) in cluster.query(_REPLICAS)],
        overlaps=sum(it.stat().st_size for it in cluster.folder.glob(OVERLAPS)),
        looks=dict(cluster.query(_LOOKS)),
        endings=dict(cluster.query(endings)),
        audit_problems=[f"exit status {status}", *said.splitlines()] if status else [],
    )
