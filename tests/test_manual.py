"""The manual's links lead somewhere, and its examples of configuration are taken."""

import re

import yaml
from click.testing import CliRunner

from aiops.cli import main
from aiops.core.roles import Role
from tests.support.paths import ROOT
from tests.support.people import make_user
from tests.support.sites import aiops

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PREFIXES = {"SLACK_BOT_TOKEN": "xoxb-", "SLACK_APP_TOKEN": "xapp-"}


def anchors(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.S)
    headings = re.findall(r"^#+ (.*)", prose.lower(), re.M)
    return {re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")

    assert broken == []


def test_every_example_of_configuration_can_be_applied(db, tmp_path, monkeypatch):
    examples = []
    for page in PAGES:
        for number, text in enumerate(re.findall(r"```yaml\n(.*?)```", page.read_text(), re.S)):
            keys = yaml.safe_load(text)
            # The others are runbooks, parts of one, and Prometheus's configuration.
            if isinstance(keys, dict) and not keys.keys() & {"action", "scrape_configs"}:
                examples.append(tmp_path / f"{page.stem}-{number}.yaml")
                examples[-1].write_text(text)
            for name in re.findall(r"\$\{env:(\w+)\}", text):
                monkeypatch.setenv(name, PREFIXES.get(name, "") + "0123456789abcdef" * 2)
    make_user("admin", Role.ADMIN)
    # Other examples refer to what these two define.
    aiops("apply", tmp_path / "configuration-0.yaml")
    aiops("apply", tmp_path / "paging-0.yaml")

    results = [CliRunner().invoke(main, ["apply", str(file), "--dry-run"]) for file in examples]

    assert [result.output or result.exception for result in results if result.exit_code] == []
