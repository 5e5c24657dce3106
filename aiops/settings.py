import os
from pathlib import Path

import dj_database_url
import django_stubs_ext

from aiops import environment

django_stubs_ext.monkeypatch()

PACKAGE_DIR = Path(__file__).resolve().parent

SECRET_KEY = environment.secret_key()
DEBUG = False
ALLOWED_HOSTS = os.environ.get("AIOPS_ALLOWED_HOSTS", "127.0.0.1,localhost,[::1]").split(",")
# Where people reach the console; pages and chat cards link to it.
PUBLIC_URL = os.environ.get("AIOPS_PUBLIC_URL", "http://127.0.0.1:8000").rstrip("/")

INSTALLED_APPS = [
    "unfold",
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.postgres",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_filters",
    "django_htmx",
    "drf_spectacular",
    "pgtrigger",
    "rest_framework",
    "aiops.core",
    "aiops.connectors",
    "incidents.catalog",
    "incidents",
    "incidents.facts",
    "incidents.evidence",
    "incidents.notify",
    "incidents.alerts",
    "incidents.investigation",
    "remediation",
    "runbooks",
    "learning",
    "aiops.console",
]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
]

ROOT_URLCONF = "aiops.urls"
WSGI_APPLICATION = "aiops.wsgi.application"

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        # The first is where a checkout has them, the second where the wheel does.
        "DIRS": [PACKAGE_DIR.parent / "templates", PACKAGE_DIR / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    },
]

DATABASES = {"default": dj_database_url.parse(environment.database_url(), conn_max_age=None)}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
BROKER_URL = environment.broker_url()

TIME_ZONE = "UTC"
USE_TZ = True

STATIC_URL = "static/"
# Files are served from the installed packages, so there is nothing to collect.
WHITENOISE_USE_FINDERS = True

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"()": "aiops.core.redaction.RedactingFormatter"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": os.environ.get("AIOPS_LOG_LEVEL", "WARNING")},
}
