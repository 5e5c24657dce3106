import subprocess
import sys
import tomllib
import zipfile

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.paths import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())


def test_wheel_holds_every_file_of_the_product(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "--target=wheel", f"--directory={tmp_path}"],
        cwd=ROOT,
        check=True,
    )
    (wheel,) = tmp_path.glob("*.whl")

    def files(folder):
        found = (ROOT / folder).rglob("*")
        return {
            path.relative_to(ROOT).as_posix()
            for path in found
            if path.is_file() and "__pycache__" not in path.parts
        }

    packages = {path.parent.name for path in ROOT.glob("*/__init__.py")} - {
        "tests",
        "bench",
        "tools",
    }
    expected = set().union(*map(files, packages)) | {f"aiops/{name}" for name in files("templates")}
    assert {
        "aiops/integrations/hosts/runbooks/disk-full.yaml",
        "aiops/integrations/redis/runbooks/redis-memory-limit.yaml",
        "aiops/integrations/redis/signs.yaml",
        "aiops/demo/shop/rules.yml",
    } <= expected
    assert expected - set(zipfile.ZipFile(wheel).namelist()) == set()


def test_requirements_pin_a_fitting_version_of_every_dependency():
    text = (ROOT / "requirements.txt").read_text() + (ROOT / "requirements-dev.txt").read_text()
    pins = dict(line.split("==") for line in text.splitlines() if not line.startswith("#"))
    project = PROJECT["project"]

    for line in project["dependencies"] + project["optional-dependencies"]["dev"]:
        wanted = Requirement(line)
        assert wanted.specifier.contains(pins[canonicalize_name(wanted.name)]), line
