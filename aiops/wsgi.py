import gc
import os

from django.core.wsgi import get_wsgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "aiops.settings")
_django = get_wsgi_application()

from aiops.api.ingest import wrap  # noqa: E402 (it loads models, which need Django set up)

application = wrap(_django)
# A large delivery would otherwise have the collector walk all of Django again and again.
gc.freeze()
gc.set_threshold(20_000)
