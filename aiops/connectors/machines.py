"""What the connections that run Python on a machine have in common."""

from collections.abc import Callable
from typing import NamedTuple

from pydantic import Field

from aiops.core.types import Schema

# Isolated from the user's site packages and variables. The first line of its input is the program.
PYTHON_OPTIONS = ("-I", "-S", "-c", "import json; exec(json.loads(input()))")


class Streams(NamedTuple):
    """The input and the output of a Python that runs there."""

    send: Callable[[bytes], None]
    receive: Callable[[int], bytes]
    # Of the socket that carries both.
    descriptor: int


class MachineConfig(Schema):
    search_path: str = Field(
        "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
        pattern=r"^/[^:]*(:/[^:]*)*$",
        description="Where programs such as systemctl are looked for.",
    )
