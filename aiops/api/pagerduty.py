"""PagerDuty's webhook. Its signature stands in for a token."""

from django.http import HttpRequest, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from aiops.core.errors import RefusedError
from incidents.notify import pagerduty_webhook


@csrf_exempt
@require_POST
def webhook(request: HttpRequest, channel: str) -> JsonResponse:
    signatures = request.headers.get("X-PagerDuty-Signature", "")
    try:
        counted = pagerduty_webhook.receive(channel, request.body, signatures)
    except RefusedError as error:
        return JsonResponse({"error": str(error)}, status=error.http_status)
    return JsonResponse({"status": "applied" if counted else "ignored"})
