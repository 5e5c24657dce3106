"""What each release left behind. tests/release/record.py adds the present one."""

import tomllib
from pathlib import Path

HERE = Path(__file__).parent
VERSION = tomllib.loads((HERE.parents[1] / "pyproject.toml").read_text())["project"]["version"]
RELEASES = sorted(path.parent.name for path in HERE.glob("*/backup.zip"))


def backup_of(release):
    return HERE / release / "backup.zip"


def openapi_of(release):
    return HERE / release / "openapi.json"
