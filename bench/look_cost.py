"""For `bench.sizing`: takes the look's readings of some incidents again, and prints their cost."""

import json
import os
import sys
import time

import django

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "aiops.settings")
django.setup()

from django.db import connection  # noqa: E402
from django.test.utils import CaptureQueriesContext  # noqa: E402

from aiops.core.configuration import read_once  # noqa: E402
from incidents.alerts.scope import leading_alerts, scope_for  # noqa: E402
from incidents.investigation.looking import see  # noqa: E402
from incidents.models import Incident  # noqa: E402


def cost(incident):
    """Of all its looks. Choosing the scope and storing the findings are not readings."""
    alerts, looks = leading_alerts(incident), incident.looks.count()
    scope = scope_for(incident, alerts[0])
    with CaptureQueriesContext(connection) as queries:
        started = time.process_time()
        # Readings are shared as they were among the incidents, which came together.
        see(incident, alerts, scope, incident.created_at)
        return looks * (time.process_time() - started), looks * len(queries)


if __name__ == "__main__":
    first, *incidents = (Incident.objects.get(service=name) for name in sys.argv[1:])
    with read_once():
        # It pays for imports.
        cost(first)
        print(json.dumps([sum(each) for each in zip(*map(cost, incidents), strict=True)]))
