"""`aiops diagnose` on a real Prometheus. No test here may use the database."""

import json
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from aiops.cli import main
from tests.support.exporters import exported_redis, exposing, full
from tests.support.prometheus import query, running_prometheus
from tests.support.servers import free_port, wait_until

pytestmark = pytest.mark.xdist_group("diagnose")

RULES = [
    {"alert": "Watchdog", "expr": "vector(1)"},
    {"alert": "RedisFull", "expr": "redis_memory_used_bytes > (redis_memory_max_bytes > 0)"},
    {"alert": "LateReports", "expr": "reports_late > 0"},
]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder, state = tmp_path_factory.mktemp("diagnose"), SimpleNamespace(late=0)
    with exported_redis(folder) as kv, exposing(lambda: f"reports_late {state.late}\n") as app:
        jobs = {"sessions": [(kv.target, {"instance": "kv3:9121"})], "reports": [app.address]}
        with running_prometheus(folder, jobs, RULES, interval="500ms") as url:
            wait_until(lambda: len(query(url, "count_over_time(up[1m]) > 3")) == 2, "scrapes")
            state.url, state.redis = url, kv.client
            yield state


def wait_for_alerts(site, *names):
    def firing():
        return {it["metric"]["alertname"] for it in query(site.url, "ALERTS")} - {"Watchdog"}

    wait_until(lambda: firing() == set(names), f"the alerts {names}")


def diagnose(site, *arguments):
    return CliRunner().invoke(main, ["diagnose", "--prometheus", site.url, *arguments])


def test_a_well_estate_exits_with_0_and_no_data_folder_is_made(site, tmp_path):
    wait_for_alerts(site)
    env = {"PATH": os.environ["PATH"], "AIOPS_DATA_DIR": str(tmp_path / "data")}
    env["PYTHONPATH"] = os.pathsep.join(sys.path)
    argv = [sys.executable, "-m", "aiops", "diagnose", "--prometheus", site.url]

    done = subprocess.run(argv, env=env, capture_output=True, text=True, check=False)

    assert done.returncode == 0, done.stdout + done.stderr
    assert "Nothing is wrong" in done.stdout
    assert "reports, sessions" in done.stdout
    assert not list(tmp_path.iterdir())


def test_each_cause_is_told_once_and_a_name_picks_its_own(site):
    site.late = 7
    with full(site.redis):
        wait_for_alerts(site, "RedisFull", "LateReports")
        everything, text = diagnose(site, "--json"), diagnose(site)
        named = diagnose(site, "sessions", "--json")
    site.late = 0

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


def test_a_fault_is_found_with_no_alert(site, tmp_path):
    jobs = {"billing": [f"127.0.0.1:{free_port()}"]}
    with running_prometheus(tmp_path, jobs) as url:
        wait_until(lambda: query(url, "count_over_time(up[1m]) > 8"), "scrapes")
        result = diagnose(SimpleNamespace(url=url), "--json")

    assert result.exit_code == 1
    (cause,) = json.loads(result.output)["causes"]
    assert (cause["component"], cause["alerts"]) == ("billing", [])


def test_an_unknown_name_or_a_wrong_address_exits_with_2(site):
    unknown = diagnose(site, "sesions")
    nowhere = diagnose(SimpleNamespace(url=f"ada:s3cret-word@127.0.0.1:{free_port()}"))

    assert unknown.exit_code == nowhere.exit_code == 2
    assert "among others: sessions." in unknown.output
    assert "Cannot reach" in nowhere.output
    assert "s3cret" not in nowhere.output
