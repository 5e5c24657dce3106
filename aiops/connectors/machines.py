"""What the connections that run Python on a machine have in common."""

from pydantic import Field

from aiops.core.types import Schema

# Isolated from the user's site packages and variables, and reading the program from its input.
PYTHON_OPTIONS = ("-I", "-S", "-")


class MachineConfig(Schema):
    search_path: str = Field(
        "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
        pattern=r"^/[^:]*(:/[^:]*)*$",
        description="Where programs such as systemctl are looked for.",
    )
