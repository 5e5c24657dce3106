"""Every configuration and runbook that the manual of 0.1.0 shows is still taken."""

import re

from aiops.core.roles import Role
from tests.release.files import HERE
from tests.support.people import make_user
from tests.support.sites import aiops

EXAMPLES = HERE / "0.1.0/manual"
PREFIXES = {"SLACK_BOT_TOKEN": "xoxb-", "SLACK_APP_TOKEN": "xapp-"}


def test_its_configuration_files_can_be_applied(db, monkeypatch, subtests):
    files = sorted(EXAMPLES.glob("*.yaml"))
    for name in re.findall(r"\$\{env:(\w+)\}", "".join(file.read_text() for file in files)):
        monkeypatch.setenv(name, PREFIXES.get(name, "") + "0123456789abcdef" * 2)
    make_user("admin", Role.ADMIN)
    # Other examples refer to what these two define. No job runs, so no address is called.
    aiops("apply", EXAMPLES / "configuration-0.yaml")
    aiops("apply", EXAMPLES / "paging-0.yaml")

    for file in files:
        with subtests.test(file.name):
            aiops("apply", file, "--dry-run")


def test_its_runbook_is_valid():
    assert "mailer-stuck" in aiops("runbook", "check", EXAMPLES / "runbooks" / "runbooks-0.yaml")
