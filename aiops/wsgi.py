import os

from django.core.wsgi import get_wsgi_application

from aiops.core.memory import settle_heap

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "aiops.settings")
_django = get_wsgi_application()

from aiops.api.ingest import wrap  # noqa: E402 (it loads models, which need Django set up)

application = wrap(_django)
settle_heap()
