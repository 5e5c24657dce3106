"""What a Linux machine says of its memory and its processes."""

from __future__ import annotations

import getpass
import os


def identify() -> str:
    return f"{getpass.getuser()} on {os.uname().nodename}"
