from django.db import DatabaseError, connection
from django.http import HttpRequest, JsonResponse
from django.views.decorators.http import require_safe

from aiops.core import disk
from aiops.jobs.models import Job


@require_safe
def healthz(request: HttpRequest) -> JsonResponse:
    return JsonResponse({"status": "alive"})


@require_safe
def readyz(request: HttpRequest) -> JsonResponse:
    """Ready means able to store an alert, which takes the database and not the broker."""
    if full := disk.why_full(connection.settings_dict) or disk.write_failures.why_full():
        return JsonResponse({"status": full}, status=503)
    try:
        Job.objects.exists()
    except DatabaseError:
        return JsonResponse({"status": "The database is away or not migrated."}, status=503)
    return JsonResponse({"status": "ready"})
