from django.http import HttpResponse
from drf_spectacular.utils import extend_schema
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from rest_framework.request import Request
from rest_framework.views import APIView

from aiops.api.authentication import actor_of
from aiops.api.negotiation import AnyAccept
from aiops.queries.metrics import Gauges


class Metrics(APIView):
    """The metrics of AIOps itself, for Prometheus."""

    content_negotiation_class = AnyAccept

    @extend_schema(responses={(200, "text/plain"): str})
    def get(self, request: Request) -> HttpResponse:
        text = generate_latest(Gauges(actor_of(request)))
        return HttpResponse(text, content_type=CONTENT_TYPE_PLAIN_0_0_4)
