"""The machine that the worker runs on, as the worker's own user."""

import os
import subprocess
import sys

from django.utils.translation import gettext as _

from aiops.connectors.errors import ConnectorError
from aiops.connectors.machines import PYTHON_OPTIONS
from aiops.connectors.models import Connection


def run_python(connection: Connection, program: bytes, seconds: int) -> bytes:
    # There are none, but asking is what refuses a probe a write connection.
    connection.secrets()
    try:
        return subprocess.run(
            [sys.executable, *PYTHON_OPTIONS],
            input=program,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=seconds + 5,
            cwd="/",
            # The worker's own variables hold its keys.
            env={name: os.environ[name] for name in ("HOME", "LANG") if name in os.environ},
        ).stdout
    except subprocess.TimeoutExpired:
        raise ConnectorError(
            _("%(connection)s gave no result within %(seconds)s s.")
            % {"connection": connection, "seconds": seconds}
        ) from None
