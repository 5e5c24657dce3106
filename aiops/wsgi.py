import os

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from granian.utils.proxies import wrap_wsgi_with_proxy_headers

from aiops.core.memory import settle_heap

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "aiops.settings")
_django = wrap_wsgi_with_proxy_headers(get_wsgi_application(), settings.TRUSTED_PROXIES)

from aiops.api.ingest import wrap  # noqa: E402 (it loads models, which need Django set up)

application = wrap(_django)
settle_heap()
