"""The program that Python reads from its input. It answers calls, one a line, until that ends."""

from __future__ import annotations

import json
import os
import signal
import sys
from contextlib import redirect_stderr
from types import ModuleType
from typing import Any

END_OF_ANSWER = b"\n\0\n"
# A caller that is cut off cannot say that it has gone.
_IDLE_SECONDS = 120


def serve() -> None:
    signal.alarm(_IDLE_SECONDS)
    for line in sys.stdin:
        signal.alarm(0)
        # An empty line only asks whether anybody is there.
        if line.strip():
            _call(json.loads(line))
        os.write(1, END_OF_ANSWER)
        signal.alarm(_IDLE_SECONDS)


def _call(request: dict[str, Any]) -> None:
    """In a copy of this process, so that no call leaves anything behind for the next.

    A copy costs more than most calls, so a module may say that it `KEEPS_NOTHING`.
    """
    for name, source in request["new_modules"].items():
        sys.modules[name] = module = ModuleType(name)
        exec(compile(source, name, "exec"), vars(module))
    if getattr(sys.modules[request["module"]], "KEEPS_NOTHING", False):
        _reply(request)
    elif child := os.fork():
        os.waitpid(child, 0)
    else:
        try:
            _reply(request)
        finally:
            os._exit(0)


def _reply(request: dict[str, Any]) -> None:
    try:
        # On a line of its own, since a login script may have printed something.
        print("\n" + json.dumps(_answer(request)), flush=True)
    except Exception:  # noqa: BLE001 - the caller shows its end
        # Over SSH, what goes to stderr may arrive after the end of the answer.
        with redirect_stderr(sys.stdout):
            sys.excepthook(*sys.exc_info())
        sys.stdout.flush()


def _answer(request: dict[str, Any]) -> dict[str, Any]:
    # A lost caller must not leave work going on that nobody waits for.
    signal.alarm(request["seconds"])
    os.environ["PATH"] = request["path"]
    common = sys.modules["aiops.integrations.hosts.onhost.common"]
    function = getattr(sys.modules[request["module"]], request["function"])
    try:
        return {"result": function(*request["args"])}
    except (common.HostError, OSError) as error:
        return {"error": str(error), "kind": type(error).__name__}
