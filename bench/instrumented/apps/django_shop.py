"""A Django service under django-prometheus. The file `fault` says how it is broken."""

import os
import time
from pathlib import Path

import django
from django.conf import settings
from django.core.management import call_command
from django.http import HttpRequest, HttpResponse
from django.urls import include, path

MIDDLEWARE = "django_prometheus.middleware.Prometheus{}Middleware"
settings.configure(
    ALLOWED_HOSTS=["127.0.0.1"],
    ROOT_URLCONF=__name__,
    SECRET_KEY=os.urandom(16).hex(),
    MIDDLEWARE=[MIDDLEWARE.format("Before"), MIDDLEWARE.format("After")],
    LOGGING={
        "version": 1,
        "formatters": {"dated": {"format": "%(asctime)s %(levelname)s %(message)s"}},
        "handlers": {"out": {"class": "logging.StreamHandler", "formatter": "dated"}},
        "root": {"handlers": ["out"]},
    },
    TIME_ZONE="UTC",
)
django.setup()


def price(request: HttpRequest) -> HttpResponse:
    fault = Path("fault").read_text()
    time.sleep(0.8 if fault == "slow" else 0.01)
    prices = {} if fault == "exceptions" else {"tea": "3"}
    return HttpResponse(prices["tea"])


urlpatterns = [path("price", price), path("", include("django_prometheus.urls"))]
call_command("runserver", f"127.0.0.1:{os.environ['PORT']}", use_reloader=False)
