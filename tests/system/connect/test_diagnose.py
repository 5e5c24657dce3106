"""`aiops diagnose` on a real Prometheus. No test here may use the database."""

import json
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from aiops.cli import main
from tests.support.exporters import full
from tests.support.prometheus import query, running_prometheus
from tests.support.servers import free_port, wait_until

pytestmark = pytest.mark.xdist_group("watched")


def diagnose(watched, *arguments):
    return CliRunner().invoke(main, ["diagnose", "--prometheus", watched.url, *arguments])


def test_a_well_estate_exits_with_0_and_no_data_folder_is_made(watched, tmp_path):
    env = {"PATH": os.environ["PATH"], "AIOPS_DATA_DIR": str(tmp_path / "data")}
    env["PYTHONPATH"] = os.pathsep.join(sys.path)
    argv = [sys.executable, "-m", "aiops", "diagnose", "--prometheus", watched.url]

    done = subprocess.run(argv, env=env, capture_output=True, text=True, check=False)

    assert done.returncode == 0, done.stdout + done.stderr
    assert "Nothing is wrong" in done.stdout
    assert "redis, reports, sessions" in done.stdout
    assert not list(tmp_path.iterdir())


def test_each_cause_is_told_once_and_a_name_picks_its_own(watched):
    watched.late = {"sales"}
    with full(watched.redis):
        watched.wait_for("RedisFull", "sales")
        everything, text = diagnose(watched, "--json"), diagnose(watched)
        named = diagnose(watched, "sessions", "--json")

    assert everything.exit_code == text.exit_code == named.exit_code == 1
    known, unknown = json.loads(everything.output)["causes"]
    assert (known["component"], known["failure_mode"]) == ("sessions", "memory limit reached")
    assert known["confirmed"] and known["alerts"] == ["RedisFull"] and known["hosts"] == ["kv3"]
    assert "redis_memory_max_bytes" in known["evidence"][0]
    assert (unknown["component"], unknown["failure_mode"]) == ("reports", "")
    assert unknown["alerts"] == ["LateReports"]
    assert "1. sessions: memory limit reached (confirmed)" in text.output
    assert "Next:" in text.output
    assert [it["component"] for it in json.loads(named.output)["causes"]] == ["sessions"]


def test_a_fault_is_found_with_no_alert(tmp_path):
    jobs = {"billing": [f"127.0.0.1:{free_port()}"]}
    with running_prometheus(tmp_path, jobs) as url:
        wait_until(lambda: query(url, "count_over_time(up[1m]) > 8"), "scrapes")
        result = diagnose(SimpleNamespace(url=url), "--json")

    assert result.exit_code == 1
    (cause,) = json.loads(result.output)["causes"]
    assert (cause["component"], cause["alerts"]) == ("billing", [])


def test_an_unknown_name_or_a_wrong_address_exits_with_2(watched):
    unknown = diagnose(watched, "sesions")
    nowhere = diagnose(SimpleNamespace(url=f"ada:s3cret-word@127.0.0.1:{free_port()}"))

    assert unknown.exit_code == nowhere.exit_code == 2
    assert "among others: sessions" in unknown.output
    assert "Cannot reach" in nowhere.output
    assert "s3cret" not in nowhere.output
