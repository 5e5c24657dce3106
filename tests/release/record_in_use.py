"""Runs 0.1.0, stops it in the middle of its work, and keeps its data folder and a backup.

It needs the git history, and is only run when it is named:

./run test tests/release/record_in_use.py
"""

import json
import re
import subprocess
import tarfile
import zipfile
from datetime import UTC, datetime

import pytest

from aiops.local import programs
from tests.support.paths import ROOT
from tests.support.released_site import IN_USE, PASSWORD, ReleasedSite, surroundings
from tests.support.servers import wait_until

RELEASE = "6a84fcc"
# They name folders of the recording machine, and every start writes them anew.
LEFT_OUT = re.compile(r"/(logs/.+|run/.+|postmaster\.opts)$")


def work_until_every_state_is_taken(site, around, began):
    def stop(*parts):
        assert site.supervisorctl("stop", *parts).count("stopped") == len(parts)

    around.fill("cart", "search", "orders", "billing")
    for service in "cart", "search", "orders", "billing":
        site.send("DiskFull", service, began)
    site.send("GatewayOverloaded", "gateway", began)
    site.send("QueueBacklog", "mailer", began)
    site.approve("cart")
    site.approve("billing")
    site.wait_for(cart="verifying", billing="verifying", mailer="escalated")
    site.send("DiskFull", "cart", began, "resolved")
    site.wait_for(cart="resolved")
    for service in "search", "orders", "gateway":
        site.request_for_approval(service)

    stop("remediation", "investigation")
    site.approve("orders")
    site.api(f"incidents/{site.incident('cart')['id']}/confirm-cause", {})
    site.send("HighLatency", "reviews", began)
    site.wait_for(reviews="investigating")

    waiting = site.folder.with_suffix(".yaml")
    waiting.write_text("settings: {triage: {group_wait: 5m}}")
    site.last_line("apply", waiting)
    site.send("HighLatency", "images", began)
    site.wait_for(images="triaging")
    site.last_line("apply", IN_USE / "site.yaml")
    wait_until(lambda: len({page["id"] for page in around.pages}) >= 8, "the pages")

    stop("scheduler", "triage", "notification")
    head = site.last_line("audit", "head")
    site.api("incidents", {"title": "结账很慢", "service": "checkout", "severity": "critical"})
    site.send("HighLatency", "stock", began)
    return head


def pack(folder, archive):
    def anonymous(member):
        member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
        return None if LEFT_OUT.search(member.name) else member

    with tarfile.open(archive, "w:xz", preset=9) as packed:
        packed.add(folder, "data", filter=anonymous)


@pytest.fixture
def code(tmp_path):
    code = tmp_path / "code"
    code.mkdir()
    source = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=source, cwd=code, check=True)
    return code


def test_record_an_installation(code, tmp_path):
    site, began = ReleasedSite(tmp_path / "data", code), datetime.now(UTC).isoformat()
    site.variables["AIOPS_ADMIN_PASSWORD"] = PASSWORD
    assert str(code) in site.python("-c", "import aiops; print(aiops.__file__)").stdout

    with surroundings() as around:
        try:
            site.start()
            site.source_token = site.last_line(
                "source", "add", "alertmanager", "--kind=alertmanager"
            )
            site.api_token = site.last_line("token", "add", "ada", "--role=admin", "--user=admin")
            site.last_line("apply", IN_USE / "site.yaml")
            head = work_until_every_state_is_taken(site, around, began)
            incidents = {service: site.incident(service) for service in site.statuses()}
            timelines = {
                service: site.api(f"incidents/{incident['id']}/timeline")["results"]
                for service, incident in incidents.items()
            }
            assert site.aiops("backup", IN_USE / "backup.zip").returncode == 0
        finally:
            site.stop()

    (IN_USE / "backup.zip").chmod(0o644)
    pack(site.folder, IN_USE / "data.tar.xz")
    notes = {
        "api_token": site.api_token,
        "source_token": site.source_token,
        "alerts_began": began,
        "stopped_at": datetime.now(UTC).isoformat(),
        "audit_head": head,
        "incidents": incidents,
        "timelines": timelines,
    }
    (IN_USE / "notes.json").write_text(json.dumps(notes, ensure_ascii=False) + "\n")

    with tarfile.open(IN_USE / "data.tar.xz") as packed:
        kept = {it.name: packed.extractfile(it).read() for it in packed if it.isfile()}
    kept["backup"] = zipfile.ZipFile(IN_USE / "backup.zip").read("database.sql")
    kept["notes"] = (IN_USE / "notes.json").read_bytes()
    for path in ROOT, tmp_path.parents[1], programs.cache_dir():
        assert [name for name, content in kept.items() if bytes(path) in content] == [], path


def test_record_the_manuals_examples(code):
    folder = IN_USE.with_name("manual")
    (folder / "runbooks").mkdir(parents=True, exist_ok=True)
    for page in code.glob("docs/*.md"):
        for number, text in enumerate(re.findall(r"```yaml\n(.*?)```", page.read_text(), re.S)):
            keys, name = set(re.findall(r"^(\w+):", text, re.M)), f"{page.stem}-{number}.yaml"
            if {"name", "detect"} <= keys:
                (folder / "runbooks" / name).write_text(text)
            # The others are parts of a runbook, and Prometheus's configuration.
            elif keys and not keys & {"action", "scrape_configs"}:
                (folder / name).write_text(text)
