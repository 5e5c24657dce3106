import os
import re
import sys
from pathlib import Path

import pytest

from aiops.connectors import embeddings
from tests.support.console import logged_in
from tests.support.paths import ROOT
from tests.support.people import make_user
from tests.support.sites import live_through, store_secrets
from tools.reference.environment import VARIABLES

PAGE = (ROOT / "docs" / "access.md").read_text()


def test_every_test_that_the_security_page_names_exists():
    source = "".join(path.read_text() for path in ROOT.glob("tests/**/test_*.py"))
    named = set(re.findall(r"`(test_\w+)`", PAGE))

    assert named
    assert named - set(re.findall(r"^def (test_\w+)", source, re.M)) == set()


def test_each_of_the_ten_risks_is_answered_with_a_test():
    rows = re.findall(r"^\| LLM(\d\d) .*`test_", PAGE, re.M)

    assert sorted(set(map(int, rows))) == list(range(1, 11))


def test_every_variable_that_the_product_reads_is_in_the_table():
    packages = [path.parent for path in ROOT.glob("*/__init__.py")]
    files = [p for f in packages if f.name not in ("tests", "bench") for p in f.rglob("*.py")]
    read = set(re.findall(r'"(AIOPS_[A-Z_]*[A-Z])"', "".join(map(Path.read_text, files))))

    assert read - set(" ".join(VARIABLES).split()) == set()


def test_the_whole_loop_calls_only_what_was_configured(estate, phones):
    called, watching = set(), True

    def watch(event, arguments):
        if watching and event == "socket.getaddrinfo":
            called.add(arguments[:2])
        elif watching and event in ("socket.connect", "socket.sendto"):
            called.add(arguments[1][:2])

    # A hook cannot be taken away again.
    sys.addaudithook(watch)
    try:
        store_secrets(phones)
        fixed, _ = live_through(estate)
        logged_in(make_user("viewer")).get(fixed.get_absolute_url())
    finally:
        watching = False

    assert {f"http://{host}:{port}" for host, port in called} == {phones.url}


def test_libraries_that_would_report_usage_are_told_not_to_before_they_load(monkeypatch):
    switches = {
        "ORT_DISABLE_TELEMETRY": "1",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "HF_XET_TELEMETRY_ENABLED": "0",
    }
    for name in switches:
        monkeypatch.setenv(name, "")
    monkeypatch.setitem(sys.modules, "fastembed", None)

    with pytest.raises(ImportError):
        embeddings.local_model("any")

    assert {name: os.environ[name] for name in switches} == switches
