"""A runbook that matches `awaiting_approval`, and drafts of it."""

from django.db import connection
from django.test.utils import CaptureQueriesContext

from aiops.core.roles import Actor, Role
from runbooks import review
from runbooks.schema import read_definitions

LOGS_PILE_UP = """\
name: logs-pile-up
title: Rotated logs pile up
detect:
  alerts: [DiskFull]
diagnose:
  cause: Nothing deletes the rotated logs of ${service}.
  failure_mode: disk full
  checks:
    - name: The disk is nearly full
      probe: disk_usage
      op: ">"
      value: 85
action:
  - action: clean_disk
  - human: Tell the owners
"""
BRANCHING = f"""\
{LOGS_PILE_UP}\
  - condition: {{name: It is still full, probe: disk_usage, op: ">", value: 80}}
    then:
      - parallel:
          - human: Order a larger disk
          - sequence: [{{human: Stop the export}}, {{human: Move it to the archive}}]
verify:
  - {{probe: disk_usage, op: "<", value: 80}}
rollback:
  - human: Bring the logs back from the archive
cooldown: 30m
escalate: Look for deleted files that a process holds open.
"""


def draft(name="logs-pile-up", text=LOGS_PILE_UP, **options):
    (definition,) = read_definitions(text.replace("logs-pile-up", name).encode(), name)
    return review.save_draft(definition, actor=Actor("rene", Role.RESPONDER), **options)


def queries_for(client, url):
    assert client.get(url).status_code == 200
    with CaptureQueriesContext(connection) as queries:
        client.get(url)
    return len(queries)
