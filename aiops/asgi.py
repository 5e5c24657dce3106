"""What `aiops web` serves."""

import resource

from aiops import wsgi
from aiops.api.server import Server
from aiops.console.request_size import LARGEST_UPLOAD

# Each connection is an open file, and those that stall must not use up the usual 1,024.
_soft, _hard = resource.getrlimit(resource.RLIMIT_NOFILE)
if 0 < _soft < (_wanted := min(_hard, 8192) if _hard > 0 else 8192):
    resource.setrlimit(resource.RLIMIT_NOFILE, (_wanted, _hard))

application = Server(wsgi.application, LARGEST_UPLOAD)
