import os
from datetime import timedelta
from pathlib import Path

import dj_database_url
import django_stubs_ext

from aiops import environment
from aiops.core import language
from aiops.sso.configuration import providers

django_stubs_ext.monkeypatch()

PACKAGE_DIR = Path(__file__).resolve().parent

SECRET_KEY = environment.secret_key()
DEBUG = False
# Where people reach the console; pages and chat cards link to it.
PUBLIC_URL = environment.public_url()
ALLOWED_HOSTS = environment.allowed_hosts()
# Only these may say who the client is, and that it came over TLS.
TRUSTED_PROXIES = os.environ.get("AIOPS_TRUSTED_PROXIES") or "127.0.0.1,::1"

INSTALLED_APPS = [
    "unfold.apps.BasicAppConfig",
    "unfold.contrib.filters",
    "aiops.console.apps.GovernanceConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.postgres",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "allauth",
    "allauth.account",
    "allauth.socialaccount",
    "allauth.socialaccount.providers.openid_connect",
    "axes",
    "django_filters",
    "django_htmx",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "lucide",
    "pgtrigger",
    "rest_framework",
    "aiops.core",
    "aiops.jobs",
    "aiops.audit",
    "aiops.accounts",
    "aiops.connectors",
    "incidents.catalog",
    "incidents",
    "incidents.facts",
    "incidents.evidence",
    "incidents.oncall",
    "incidents.notify",
    "incidents.followups",
    "incidents.alerts",
    "incidents.investigation",
    "incidents.coverage",
    "remediation",
    "remediation.scripts",
    "runbooks",
    "learning",
    "aiops.operations",
    "aiops.console.apps.ConsoleConfig",
    "aiops.sso",
]

MIDDLEWARE = [
    "aiops.api.edge.monitoring",
    "aiops.api.edge.log_subject",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "aiops.console.polling.UnchangedMiddleware",
    "aiops.connectors.web_threads.middleware",
    "aiops.console.submissions.once.answer_once",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "aiops.console.locale.LocaleMiddleware",
    "aiops.console.request_size.limit_request_size",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "csp.middleware.CSPMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "axes.middleware.AxesMiddleware",
    "aiops.console.submissions.stale.StaleFormMiddleware",
]

CSRF_FAILURE_VIEW = "aiops.console.submissions.once.csrf_failure"
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
_OVER_TLS = PUBLIC_URL.startswith("https://")
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = _OVER_TLS
SECURE_SSL_HOST = PUBLIC_URL.split("/")[2]
# A redirect would drop a client's body or token.
SECURE_REDIRECT_EXEMPT = [r"^api/"]
SECURE_HSTS_SECONDS = 365 * 24 * 3600 if _OVER_TLS else 0
# These ask for includeSubDomains and preload, which would bind hosts that are not ours.
SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'self'"],
        "base-uri": ["'none'"],
        "form-action": ["'self'"],
        "frame-ancestors": ["'none'"],
        "object-src": ["'none'"],
    },
}

AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    "aiops.accounts.access.RoleBackend",
]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword")
]
LOGIN_URL = LOGOUT_REDIRECT_URL = "console:login"
LOGIN_REDIRECT_URL = "console:home"
# By name and address together, so that a stranger cannot lock the on-call engineer out.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_FAILURE_LIMIT = 8
AXES_COOLOFF_TIME = timedelta(minutes=5)
AXES_RESET_ON_SUCCESS = True
AXES_LOCKOUT_TEMPLATE = "console/locked_out.html"
AXES_DISABLE_ACCESS_LOG = True
AXES_ENABLE_ADMIN = False

SOCIALACCOUNT_PROVIDERS = providers(os.environ)
SOCIALACCOUNT_ADAPTER = "aiops.sso.adapter.Adapter"
# A form could not lead on to the provider: the content security policy keeps forms on this site.
SOCIALACCOUNT_LOGIN_ON_GET = True
ACCOUNT_DEFAULT_HTTP_PROTOCOL = PUBLIC_URL.partition(":")[0]
OIDC_GROUPS_CLAIM = os.environ.get("AIOPS_OIDC_GROUPS_CLAIM") or "groups"

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["aiops.api.authentication.BearerAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": ["aiops.api.authentication.HasToken"],
    "DEFAULT_PARSER_CLASSES": ["aiops.api.parsers.BoundedJsonParser"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PAGINATION_CLASS": "aiops.api.pagination.NewestFirst",
    "DEFAULT_FILTER_BACKENDS": ["django_filters.rest_framework.DjangoFilterBackend"],
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "aiops.api.errors.handle",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "AIOps",
    "DESCRIPTION": "Whatever the console can do, under a token's role and teams.",
    "VERSION": "1",
    "OAS_VERSION": "3.1.0",
    "SERVE_INCLUDE_SCHEMA": False,
    "SERVE_AUTHENTICATION": [],
    "COMPONENT_SPLIT_REQUEST": True,
    "SCHEMA_PATH_PREFIX": "/api/v1",
    # Choices are written out where they are used, so two fields called "status" cannot collide.
    "POSTPROCESSING_HOOKS": ["aiops.api.schema.add_errors_and_scopes"],
}

UNFOLD = {
    "SITE_TITLE": "AIOps",
    "SITE_HEADER": "AIOps",
    "SITE_ICON": "/static/console/icon.svg",
    "SHOW_HISTORY": True,
    "SITE_FAVICONS": [{"rel": "icon", "href": "/static/console/icon.svg"}],
    "STYLES": ["/static/console/admin.css"],
    "COLORS": {
        "primary": {
            shade: f"oklch({lightness}% {chroma} 277)"
            for shade, lightness, chroma in (
                ("50", 96, 0.02),
                ("100", 93, 0.03),
                ("200", 87, 0.06),
                ("300", 79, 0.11),
                ("400", 67, 0.18),
                ("500", 62, 0.21),
                ("600", 51, 0.25),
                ("700", 46, 0.23),
                ("800", 40, 0.19),
                ("900", 36, 0.14),
                ("950", 26, 0.09),
            )
        }
    },
}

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

DATABASES = {
    "default": dj_database_url.parse(
        environment.database_url(), conn_max_age=None, conn_health_checks=True
    )
}
DATABASES["default"]["OPTIONS"] = {
    "connect_timeout": 5,
    # Django's own cursors prepare nothing, so this is for `rows.preparing` alone.
    "prepare_threshold": 1,
    "fallback_application_name": f"aiops {os.getpid()}",
    # A server that vanishes without a word, as in a failover, is given up within half a minute.
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 25_000,
    # A worker that is frozen in a transaction must not keep its locks. And compiling one of
    # the statements that read many tables would take far longer than running it.
    "options": "-c idle_in_transaction_session_timeout=60s -c jit=off",
} | DATABASES["default"].get("OPTIONS", {})
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
BROKER_URL = environment.broker_url()
JOB_HANDLERS = "aiops.workflows.handlers.HANDLERS"

LANGUAGE_CODE = "en"
LANGUAGES = language.LANGUAGES
LOCALE_PATHS = [language.LOCALE_DIR]
# An auditor needs the seconds and the zone.
FORMAT_MODULE_PATH = "aiops.console.formats"
TIME_ZONE = "UTC"
USE_TZ = True

STATIC_URL = "static/"
# Files are served from the installed packages, so there is nothing to collect.
WHITENOISE_USE_FINDERS = True

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "text": {"()": "aiops.core.logs.TextFormatter"},
        "json": {"()": "aiops.core.logs.JsonFormatter"},
    },
    "handlers": {
        "stderr": {"class": "logging.StreamHandler", "formatter": environment.log_format()}
    },
    # Below WARNING, HTTP clients log addresses, and a channel's address is often its secret.
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        package: {"level": environment.log_level()}
        for package in ("aiops", "incidents", "learning", "remediation", "runbooks")
    },
}
