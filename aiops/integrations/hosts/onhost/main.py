"""The program that Python reads from its input: it loads the modules sent, and makes one call."""

from __future__ import annotations

import json
import os
import signal
import sys
from types import ModuleType


def answer(text: str) -> None:
    request = json.loads(text)
    # A lost caller must not leave work going on that nobody waits for.
    signal.alarm(request["seconds"])
    os.environ["PATH"] = request["path"]
    for name, source in request["modules"].items():
        sys.modules[name] = module = ModuleType(name)
        exec(compile(source, name, "exec"), vars(module))
    common = sys.modules["aiops.integrations.hosts.onhost.common"]
    try:
        reply = {"result": getattr(module, request["function"])(*request["args"])}
    except (common.HostError, OSError) as error:
        reply = {"error": str(error), "kind": type(error).__name__}
    # On a line of its own, since a login script may have printed something.
    print("\n" + json.dumps(reply))
