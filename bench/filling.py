"""Fills a migrated database with a year of a large site's history, by set-based SQL.

At scale 1 there are 100,000 incidents, 1,000,000 alerts and 2,000,000 audit entries. The newest
incident is a storm of 10,000 alerts. The same scale gives the same rows, apart from the times.
"""

from importlib import import_module

from django.apps import apps
from django.core.management.color import no_style
from django.db import connection
from django.db.models.functions import Now

from bench.bulk_sql import execute, indexed_afterwards, insert, one_of, spread
from runbooks.versions import library

TEAMS, SERVICES, PEOPLE = 20, 200, 40
ALERT_NAMES = "HighErrorRate HighLatency DiskFull PodCrashLooping OutOfMemory 连接池耗尽 ReplicaLag"
COMMENTS = [
    "Looking at the disk usage now",
    "Rolled back the deploy, errors are falling",
    "磁盘满了，已清理旧日志",
    "数据库连接池耗尽，正在扩容",
    "Latency is back to normal after the restart",
    "Asked the network team about packet loss",
    "上游超时，已切换到备用线路",
]
# One in 20,000 incidents has this comment.
RARE_COMMENT = "The certificate of quokka.example.com ran out 证书过期"


def fill(scale):
    incidents = max(int(100_000 * scale), 400)
    storm = incidents // 10
    execute("SET maintenance_work_mem = '512MB'")
    _catalogue()
    _incidents(incidents, storm)
    with indexed_afterwards("alerts_alert"):
        _alerts(incidents, storm)
    _keywords()
    _investigations()
    _fixes()
    _runbooks()
    _pages()
    with indexed_afterwards("core_auditentry"):
        _audit(incidents)
    for statement in connection.ops.sequence_reset_sql(no_style(), apps.get_models()):
        execute(statement)


def _catalogue():
    insert("catalog.Team", f"generate_series(1, {TEAMS}) n", id="n", name="'team-' || n")
    services = f"generate_series(1, {SERVICES}) n"
    insert("catalog.Service", services, id="n", name="'service-' || n", team_id=f"1 + n % {TEAMS}")
    insert(
        "catalog.Dependency",
        f"{services}, generate_series(1, 3) hop WHERE n + hop * 7 <= {SERVICES}",
        caller_id="n",
        callee_id="n + hop * 7",
    )
    insert(
        "alerts.Source",
        "generate_series(1, 4) n",
        id="100 + n",
        name="'source-' || n",
        kind="'alertmanager'",
        token_digest="md5(n::text)",
    )
    insert("notify.Channel", "generate_series(1, 1)", id=1, name="'on-call'", kind="'webhook'")


def _incidents(count, storm):
    # Of the newest 300, two in three are still open.
    open_states = "investigating rca_ready remediating verifying escalated escalated"
    rows = f"""(SELECT n, 1 + {spread("n", SERVICES)} AS service,
        now() - interval '365 days' * ({count} - n) / {count} - interval '20 minutes' AS at,
        {one_of(ALERT_NAMES, "n", 1)} AS name,
        CASE WHEN n = {count} THEN 'escalated' WHEN n > {count} - 300 AND n % 3 > 0
            THEN {one_of(open_states, "n", 2)} ELSE 'resolved' END AS status,
        CASE WHEN n = {count} THEN {storm} ELSE 9 END AS alerts
        FROM generate_series(1, {count}) n) i"""
    ended = f"at + interval '1 second' * (60 + {spread('n', 1100, 3)})"
    insert(
        "incidents.Incident",
        rows,
        id="n",
        title="name || ' on service-' || service",
        cluster="'production'",
        namespace="'shop'",
        service="'service-' || service",
        host="'host-' || n % 2000",
        severity=one_of("info warning warning warning critical", "n", 4),
        team_id=f"1 + service % {TEAMS}",
        impact=f"{spread('n', 100, 5)} / 100.0",
        tier=f"1 + {spread('n', 3, 6)}",
        status="status",
        status_since=ended,
        status_reason="'All its alerts have been resolved by their senders.'",
        version=6,
        created_at="at",
        acknowledged_at="CASE WHEN n % 2 = 0 THEN at + interval '50 seconds' END",
        acknowledged_by=f"CASE WHEN n % 2 = 0 THEN 'person-' || n % {PEOPLE} ELSE '' END",
        resolved_at=f"CASE WHEN status = 'resolved' THEN {ended} END",
        context="""jsonb_build_object('alert_count', alerts,
            'firing_count', CASE WHEN status = 'resolved' THEN 0 ELSE alerts END,
            'services', jsonb_build_array('service-' || service),
            'candidates', jsonb_build_array(jsonb_build_object('name', 'service-' || service,
                'resource', jsonb_build_object('service', 'service-' || service),
                'score', 0.8, 'reasons', jsonb_build_array('It alerted first.'))))""",
    )
    execute(
        "INSERT INTO incidents_incident_affected_teams (incident_id, team_id) "
        "SELECT id, team_id FROM incidents_incident UNION ALL "
        f"SELECT id, 1 + team_id % {TEAMS} FROM incidents_incident WHERE id % 5 = 0"
    )
    insert(
        "alerts.IncidentTriage",
        "incidents_incident",
        incident_id="id",
        opened_at="created_at",
        alerts_changed_at="status_since",
        alert_count="(context->>'alert_count')::int",
        firing_count="(context->>'firing_count')::int",
        stale="false",
    )
    insert(
        "catalog.Change",
        "incidents_incident WHERE id % 2 = 0",
        at="created_at - interval '5 minutes'",
        service="service",
        summary="'Deployed version 1.' || id",
        key="'deploy-' || id",
    )


def _keywords():
    execute(import_module("incidents.alerts.migrations.0010_incident_keywords").READ_ALERTS)


def _alerts(incidents, storm):
    """Nine an incident and the storm; muted ones, which are in no incident, make up the rest."""
    muted = incidents * 10 - 9 * (incidents - 1) - storm
    key = "i.id * 100000 + k"
    name = f"CASE WHEN ({key}) % 1000003 = 1 THEN 'RareAlert' ELSE {one_of(ALERT_NAMES, key)} END"
    insert(
        "alerts.Alert",
        f"""(SELECT * FROM incidents_incident ORDER BY id) i,
        generate_series(1, (context->>'alert_count')::int + (i.id <= {muted})::int) k,
        LATERAL (SELECT {name} AS name, 'host-' || {spread(key, 2000, 1)} AS host,
            k > (context->>'alert_count')::int AS muted) a""",
        cluster="cluster",
        namespace="namespace",
        service="service",
        host="a.host",
        instance="a.host || ':9100'",
        source_id=f"CASE WHEN i.id % 5000 = 1 THEN 104 ELSE 101 + {spread('i.id', 3)} END",
        fingerprint=f"left(md5(({key})::text), 16)",
        starts_at="created_at",
        status=f"""CASE WHEN i.status <> 'resolved' THEN 'firing'
            WHEN {spread(key, 50, 2)} = 0 THEN 'expired' ELSE 'resolved' END""",
        ends_at="resolved_at",
        name="a.name",
        severity="severity",
        labels="""jsonb_build_object('alertname', a.name, 'service', service, 'job', 'shop',
            'instance', a.host || ':9100', 'severity', severity)""",
        annotations="""jsonb_build_object('summary', a.name || ' on ' || service, 'description',
            'The value on ' || a.host || ' has stayed above its limit for five minutes.')""",
        received_at="created_at",
        last_seen_at="status_since",
        incident_id="CASE WHEN NOT muted THEN i.id END",
        group_reason="'Same service within 5 minutes'",
        symptom="abs(hashtext(a.name || service))",
    )
    insert(
        "alerts.Delivery",
        "incidents_incident, generate_series(1, 2) ORDER BY id",
        source_id=f"101 + {spread('id', 3)}",
        received_at="created_at",
        outcome="'stored'",
        alert_count=5,
    )


def _investigations():
    about = {"incident_id": "id", "component": "service"}
    insert(
        "evidence.Evidence",
        "incidents_incident, generate_series(1, 3) ORDER BY id",
        **about,
        at="created_at",
        probe="'disk_usage'",
        signal="'host'",
        asked_by="'system'",
        summary="'The disk of ' || host || ' is 93% full.'",
        values="""'{"used_percent": 93}'""",
        data="""'{"columns": ["path", "bytes"], "rows": [["/var/log", 900000]]}'""",
    )
    insert(
        "investigation.Diagnosis",
        "incidents_incident",
        **about,
        id="id",
        created_at="created_at",
        source="(ARRAY['runbook', 'similar', 'agent'])[tier]",
        tier="tier",
        confirmed="true",
        failure_mode="'disk full'",
        summary="'Old logs have filled the disk of ' || host || '.'",
        confidence=0.9,
    )
    by_agent = "incidents_incident WHERE tier = 3"
    insert(
        "investigation.AgentRun",
        by_agent,
        incident_id="id",
        incident_version=2,
        outcome="'confirmed'",
        created_at="created_at",
        rounds=3,
    )
    insert(
        "investigation.Exchange",
        f"generate_series(1, 3), {by_agent} ORDER BY id",
        incident_id="id",
        at="created_at",
        purpose="'hypotheses'",
        model="'some-model'",
        request="jsonb_build_array(jsonb_build_object('role', 'user', 'content', title))",
        input_tokens=2000,
        output_tokens=300,
        cost=0.004,
    )
    insert(
        "learning.CorpusEntry",
        "incidents_incident WHERE status = 'resolved'",
        incident_id="id",
        diagnosis_id="id",
        service="service",
        proven="id % 4 = 0",
    )


def _fixes():
    fixed = "incidents_incident WHERE id % 2 = 0 OR status = 'rca_ready'"
    insert(
        "remediation.Plan",
        fixed,
        id="id",
        incident_id="id",
        diagnosis_id="id",
        created_at="created_at",
        incident_version="version",
        facts_version=0,
        proposal="'{}'",
        summary="'Delete old logs on ' || host",
        soak="interval '0'",
    )
    insert(
        "remediation.Step",
        fixed,
        plan_id="id",
        position=1,
        action="'clean_disk'",
        target_name="service || '-logs'",
        component="service",
        risk="'low'",
        approved="'{}'",
        change="'Deletes 12 files.'",
        state="CASE WHEN status = 'rca_ready' THEN 'planned' ELSE 'done' END",
        started_at="CASE WHEN status <> 'rca_ready' THEN created_at END",
    )
    insert(
        "remediation.Decision",
        fixed,
        plan_id="id",
        at="created_at",
        stage="'planning'",
        mode="'approval'",
    )
    insert(
        "remediation.ApprovalRequest",
        fixed,
        plan_id="id",
        state="CASE WHEN status = 'rca_ready' THEN 'pending' ELSE 'approved' END",
        expires_at="now() + interval '1 year'",
    )
    insert(
        "remediation.Execution",
        "incidents_incident WHERE id % 2 = 0 AND status <> 'rca_ready'",
        plan_id="id",
        state="CASE WHEN id % 30 = 0 THEN 'undone' ELSE 'verified' END",
        incident_version="version",
        created_at="created_at",
        settled_at="status_since",
    )


def _runbooks():
    """Each incident of tier 1 was met by a shipped runbook, and half of them by the same one."""
    for each in library():
        runbook = apps.get_model("runbooks.Runbook").objects.create(name=each.name)
        runbook.versions.create(
            number=1, body=each.compact(), status="active", origin="library", created_at=Now()
        )
    any_one = one_of([each.name for each in library()], "id", 7)
    name = f"CASE WHEN {spread('id', 2, 8)} = 0 THEN 'disk-full' ELSE {any_one} END"
    diagnoses = "investigation_diagnosis"
    execute(
        "INSERT INTO runbooks_runbookmatch (diagnosis_id, version_id) SELECT met.id, version.id "
        f"FROM (SELECT id, {name} AS name FROM {diagnoses} WHERE tier = 1) met "
        "JOIN runbooks_runbook runbook USING (name) "
        "JOIN runbooks_runbookversion version ON version.runbook_id = runbook.id"
    )
    execute(
        "INSERT INTO runbooks_runbookplan (plan_id, version_id) SELECT plan.id, version_id "
        "FROM remediation_plan plan JOIN runbooks_runbookmatch met ON met.diagnosis_id = plan.id"
    )


def _pages():
    insert("notify.Announcement", "incidents_incident", incident_id="id")
    insert("notify.Message", "incidents_incident", id="id", incident_id="id", channel_id=1)
    insert(
        "notify.Page",
        "incidents_incident",
        message_id="id",
        reason="'opened'",
        text="title",
        created_at="created_at",
        sent_at="created_at",
    )


def _audit(incidents):
    """Twenty for each incident's place in time: its own story, a login and a change of settings."""
    person = f"'person-' || {spread('id', PEOPLE)}"
    comment = f"CASE WHEN id % 20000 = 7 THEN '{RARE_COMMENT}' ELSE {one_of(COMMENTS, 'id')} END"
    states = ["detected", "triaging", "investigating", "rca_ready", "remediating", "verifying"]
    states = [*(f"'{state}'" for state in states), "status"]
    events = "preprocess_start preprocess_done rca_confirmed autonomy_approval execution_done"
    moves = [
        ("transition", event, "'system'", f"'{event.replace('_', ' ')}: ' || service", old, new)
        for event, old, new in zip(
            [*events.split(), "verify_passed"], states, states[1:], strict=False
        )
    ]
    story = [
        ("intake", "incident_opened", "'system'", "'Opened: ' || title", "NULL", "'detected'"),
        moves[0],
        ("intake", "alerts_joined", "'system'", "'8 alerts joined from ' || host"),
        moves[1],
        ("notification", "page_sent", "'system'", "'Paged on-call: ' || title"),
        ("response", "acknowledged", person, "'Acknowledged'"),
        ("investigation", "probe_run", "'agent'", "'The disk of ' || host || ' is 93% full.'"),
        ("model_call", "model_called", "'agent'", "'Asked some-model: 2300 tokens'"),
        moves[2],
        ("decision", "policy_decided", "'system'", "'Needs approval: not on the allow-list'"),
        ("approval", "approved", person, "'Approved: delete old logs on ' || host"),
        moves[3],
        ("action", "step_done", "'system'", "'Deleted 12 files on ' || host"),
        moves[4],
        ("verification", "gate_passed", "'system'", "'Service healthy: ' || service"),
        ("verification", "gate_passed", "'system'", "'Metric recovered: ' || title"),
        ("response", "commented", person, comment),
        moves[5],
        ("login", "logged_in", person, "'Logged in'"),
        ("configuration", "changed", person, "'Changed service ' || service", "'low'", "'high'"),
    ]
    rows = ", ".join(
        "({}, '{}', '{}', {}, {}, {}::text, {}::text)".format(place, *entry, "NULL", "NULL")
        for place, entry in enumerate(story)
    )
    insert(
        "core.AuditEntry",
        f"""(SELECT * FROM incidents_incident ORDER BY id) i,
        LATERAL (VALUES {rows}) e(place, kind, event, actor, summary, old, new)""",
        at=f"created_at + interval '365 days' / {incidents} / 1000 * place",
        kind="kind",
        event="event",
        actor="actor",
        summary="summary",
        incident_id="CASE WHEN kind NOT IN ('login', 'configuration') THEN id END",
        object_type="CASE WHEN kind = 'configuration' THEN 'catalog.service' ELSE '' END",
        object_id="CASE WHEN kind = 'configuration' THEN substr(service, 9) ELSE '' END",
        before="""CASE WHEN kind = 'configuration' THEN jsonb_build_object('criticality', old)
            ELSE to_jsonb(old) END""",
        after="""CASE WHEN kind = 'configuration' THEN jsonb_build_object('criticality', new)
            ELSE to_jsonb(new) END""",
    )
