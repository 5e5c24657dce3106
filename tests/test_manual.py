"""The manual's links lead somewhere, its examples are taken, and its reference is the code's."""

import re
import subprocess

import pytest
import yaml
from click.testing import CliRunner

from aiops.cli import main
from aiops.config.sections import SETTINGS
from aiops.core.roles import Role
from incidents.evidence.probes import PROBES
from incidents.investigation.look.signs import failure_modes
from remediation.actions import catalogue
from runbooks.versions import library
from tests.support.manual import PAGES, example_with, examples
from tests.support.paths import ROOT
from tests.support.people import make_user
from tests.support.servers import system_program
from tests.support.sites import aiops
from tools import reference
from tools.reference.limits import size

PREFIXES = {"SLACK_BOT_TOKEN": "xoxb-", "SLACK_APP_TOKEN": "xapp-"}


def kind_of(text):
    keys = yaml.safe_load(text)
    if isinstance(keys, list) or "action" in keys:
        return "runbook"
    return "prometheus" if "scrape_configs" in keys else "configuration"


def examples_of(kind):
    return [it for page in PAGES for it in examples(page, "yaml") if kind_of(it) == kind]


def anchors(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.S)
    headings = re.findall(r"^#+ (.*)", prose.lower(), re.M)
    return {re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading_on_a_git_host():
    broken = []
    for page in [*PAGES, *ROOT.glob("docs/reference/*.md"), ROOT / "CHANGELOG.md"]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")

    assert broken == []


def test_every_page_that_the_source_names_exists():
    folders = [
        "aiops",
        "bench",
        "deploy",
        "incidents",
        "learning",
        "remediation",
        "runbooks",
        "templates",
        "tools",
    ]
    texts = (
        it.read_bytes()
        for f in folders
        for it in (ROOT / f).rglob("*")
        if it.is_file() and it.suffix != ".pyc"
    )
    named = {it.decode() for text in texts for it in re.findall(rb"\bdocs/[\w/-]+\.md", text)}

    assert named
    assert [it for it in named if not (ROOT / it).exists()] == []


def test_every_example_of_configuration_can_be_applied(db, tmp_path, monkeypatch):
    texts, file = examples_of("configuration"), tmp_path / "site.yaml"
    for name in re.findall(r"\$\{env:(\w+)\}", "".join(texts)):
        monkeypatch.setenv(name, PREFIXES.get(name, "") + "0123456789abcdef" * 2)
    make_user("admin", Role.ADMIN)
    for name in ("ada", "bo", "cy"):
        make_user(name)
    # Other examples refer to what these two define.
    for words in ("PROMETHEUS_TOKEN}", "name: shop-critical"):
        file.write_text(example_with(words))
        aiops("apply", file)

    refused = {}
    for text in texts:
        file.write_text(text)
        if (result := CliRunner().invoke(main, ["apply", str(file), "--dry-run"])).exit_code:
            refused[text] = result.output or result.exception

    assert refused == {}


@pytest.mark.parametrize("text", examples_of("runbook"), ids=lambda text: text.split("\n")[0])
def test_every_example_of_a_runbook_or_of_its_parts_is_valid(text, tmp_path):
    whole, part = yaml.safe_load(example_with("name: mailer-stuck")), yaml.safe_load(text)
    if isinstance(part, list):
        part = {"verify": part}
    (file := tmp_path / "runbook.yaml").write_text(
        text if "name" in part else yaml.safe_dump(whole | part)
    )

    aiops("runbook", "check", file)


def test_prometheus_takes_the_example_of_its_configuration(tmp_path):
    (text,) = examples_of("prometheus")
    (file := tmp_path / "prometheus.yml").write_text(text)
    promtool = system_program("promtool", package="prometheus")

    subprocess.run([promtool, "check", "config", "--syntax-only", file], check=True)


def test_the_reference_names_all_that_the_code_has():
    pages = reference.pages()
    expected = {
        "probes": [f"## {name}\n" for name in PROBES],
        "actions": [f"## {name}\n" for name in catalogue()],
        "signs": [f"| {mode} |" for mode in failure_modes()],
        "runbooks": [f"| `{it.name}` |" for it in library()],
        "commands": [f"## aiops {name}" for name in main.list_commands(None)],
        "configuration": [f"## settings.{it}\n" for it in SETTINGS] + ["| `group_wait` | `30s` |"],
        "limits": ["| Body, as sent and once unpacked | 16 MiB | 413 |"],
    }

    for name, lines in expected.items():
        assert [it for it in lines if it not in pages[f"reference/{name}.md"]] == []


def test_a_size_is_never_rounded():
    sizes = [5 * 2**19, 2 * 10**6, 2**18, 1001]

    assert list(map(size, sizes)) == ["2.5 MiB", "2 MB", "256 KiB", "1,001 bytes"]
