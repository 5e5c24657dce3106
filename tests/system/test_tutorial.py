"""The integration that the manual builds step by step passes the test that the manual gives it."""

import os
import subprocess
import sys

from tests.support.manual import tutorial_files
from tests.support.paths import ROOT
from tests.support.servers import system_program

# As if its folder lay beside the built-in ones.
RUN = """
import sys, pytest, aiops.integrations
aiops.integrations.__path__.insert(0, sys.argv[1] + "/aiops/integrations")
options = ["-q", "-c", "pyproject.toml", "--confcutdir", sys.argv[1], "--rootdir", sys.argv[1]]
sys.exit(pytest.main([*options, sys.argv[1] + "/tests"]))
"""
README_TEST = """
import re
from aiops.core.registry import integrations
from tests.support.sites import aiops
from tools import reference

def test_its_page_is_listed_and_its_example_applies(db, tmp_path):
    page = (integrations()["beanstalkd"].folder / "README.md").read_text()
    (tmp_path / "site.yaml").write_text(re.search("```yaml(.*)```", page, re.S)[1])
    aiops("apply", tmp_path / "site.yaml")
    listed = "".join(reference.pages().values())
    for name in ("beanstalkd/README.md", "## beanstalkd_stats", "`beanstalkd-draining`"):
        assert name in listed
"""


def test_the_manuals_integration_works_on_a_real_server(tmp_path):
    system_program("beanstalkd", package="beanstalkd")
    around = {"conftest.py": "from tests.conftest import *", "tests/test_readme.py": README_TEST}
    for path, text in (tutorial_files() | around).items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
    # It starts a database of its own.
    environment = {name: it for name, it in os.environ.items() if name != "DATABASE_URL"}

    ran = subprocess.run(
        [sys.executable, "-c", RUN, tmp_path],
        cwd=ROOT,
        env=environment,
        capture_output=True,
        text=True,
    )

    assert "3 passed" in ran.stdout, ran.stdout + ran.stderr
