import os
import shutil
import subprocess
import sys

import pytest

from tests.support.paths import ROOT


@pytest.mark.long
def test_a_first_run_that_fails_shows_its_steps_and_the_cause_in_a_few_lines(tmp_path):
    shutil.copy(ROOT / "run", tmp_path)
    (tmp_path / "requirements.txt").write_text("./missing-1.0-py3-none-any.whl\n")
    offline = os.environ | {"PIP_NO_INDEX": "1"}

    ran = subprocess.run(
        [sys.executable, tmp_path / "run", "--version"], env=offline, capture_output=True, text=True
    )

    assert (ran.returncode, ran.stdout) == (1, "")
    assert "Installing with pip" in ran.stderr
    assert "missing-1.0" in ran.stderr
    assert len(ran.stderr.splitlines()) < 12
    assert not (tmp_path / ".venv" / "requirements.txt.installed").exists()
