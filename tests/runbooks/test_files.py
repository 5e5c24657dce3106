import json
import subprocess
import sys
from copy import deepcopy

import jsonschema
import pytest
import yaml
from click.testing import CliRunner

from aiops.cli import main
from aiops.core.errors import RefusedError
from incidents.catalog.resource import Resource
from incidents.evidence.binding import bind
from incidents.evidence.probes import PROBES
from incidents.evidence.probes.base import Scope
from learning.models import KnowledgeDocument
from runbooks import versions
from runbooks.schema import read_definitions
from tests.support.paths import ROOT
from tests.support.runbooks import awaiting_review, definition

RUNBOOK = """\
name: queue
title: The queue backs up
detect: {alerts: [Backlog]}
parameters:
  extra: {source: labels.extra, type: integer, default: 2, maximum: 5}
  queue: {source: labels.queue}
diagnose:
  cause: ${params.queue} backs up.
  failure_mode: backlog
  checks:
    - probe: promql
      args: {query: 'depth{queue="${params.queue}"}'}
      value: 1
action:
  - condition: {probe: tcp, value: true}
    then:
      - parallel:
          - action: scale_replicas
            args: {add: "${params.extra}"}
          - human: Tell support
            timeout: 5m
rollback:
  - human: Drain it by hand
"""
PROSE = "# Backlog\n\nWhen QueueBacklog fires and the port is open, restart the mailer.\n"
RESTATED = {
    "title": "The mailer is stuck",
    "alerts": ["QueueBacklog", "MadeUp"],
    "cause": "${service} is stuck.",
    "failure_mode": "stuck",
    "checks": [{"probe": "tcp", "value": True}],
    "steps": ["Restart the mailer."],
    "escalate": "",
}


def cli(*args):
    return CliRunner().invoke(main, ["runbook", *map(str, args)])


def written(folder, text, name="r.yaml"):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("scale_replicas", "scale", 18, "'scale' is not an action"),
        ("timeout: 5m", "timeout: 5", 21, "write it with a unit"),
        ("timeout: 5m", "target: cart", 20, "target does not go with human"),
        ("timeout: 5m", "action: cordon_node", 20, "this has action and human"),
        ('"${params.extra}"', '"${params.more}"', 19, "not declared"),
        ('"${params.extra}"', '"${__import__}"', 18, "is not a placeholder"),
        ("name: queue", "```yaml\nname: queue", 1, "code fence"),
        ("name: queue", "name:\u00a0queue", 1, "no-break space"),
        ("  failure_mode", "\tfailure_mode", 9, "with spaces"),
        ("value: 1", "op: '>'\n      value: 80%", 11, "> needs a plain number"),
        ("value: 1", "value: ${labels.limit}", 11, "no placeholder but"),
        ("value: 1", "op: >=\n      value: 1", 13, "in quotes"),
        ("value: 1", "op: !=\n      value: 1", 13, "in quotes"),
        ("value: 1", "op: >\n      value: 1", 11, "in quotes"),
        ("default: 2", "default: 9", 5, "the default does not fit"),
        ("    then:", "    else:", 15, "otherwise"),
        ("probe: tcp,", "probe: tcp, field: ok,", 15, "tcp gives open, seconds"),
        ("- human: Drain it by hand", "- " + "{sequence: [" * 5 + "{human: x}" + "]}" * 5, 22, "5"),
    ],
)
def test_a_mistake_is_named_with_its_file_line_and_cause(tmp_path, old, new, line, cause):
    result = cli("check", written(tmp_path, RUNBOOK.replace(old, new)))

    assert result.exit_code == 1
    assert result.stderr.startswith(f"{tmp_path / 'r.yaml'}:{line}: ")
    assert cause in result.stderr


def test_a_file_as_people_save_it_reads_as_the_clean_one(tmp_path):
    clean = cli("check", written(tmp_path, RUNBOOK))
    untidy = "\ufeff---\n" + RUNBOOK.replace("[Backlog]", "Backlog").replace("5m", "5M")
    untidy = untidy.replace("scale_replicas", "Scale_Replicas").replace("title:", "Title:")
    untidy = untidy.replace("value: 1", 'value: "1"')
    untidy = f"{untidy}verify:\n\n---\n".replace("\n", "  \r\n")

    assert json.loads(clean.stdout)["name"] == "queue"
    assert cli("check", written(tmp_path, untidy)).stdout == clean.stdout
    assert cli("check", written(tmp_path, clean.stdout)).stdout == clean.stdout


def test_a_check_needs_no_server_and_no_data_folder(tmp_path):
    path = written(tmp_path, RUNBOOK)
    command = [sys.executable, "-m", "aiops", "runbook", "check", path]
    unusable = {"AIOPS_DATA_DIR": str(path / "data")}

    done = subprocess.run(command, env=unusable, cwd=ROOT, capture_output=True, check=True)

    assert (json.loads(done.stdout)["name"], done.stderr) == ("queue", b"")


def test_parameters_are_typed_and_their_text_stays_text():
    (runbook,) = read_definitions(RUNBOOK.encode(), "r.yaml")

    def bound(**labels):
        scope = Scope(Resource(service="cart"), None, None, labels)
        filled = runbook.bound(scope)
        query = bind(filled.diagnose.checks[0].args, scope, PROBES["promql"].quote)["query"]
        return filled.action[0].then[0].parallel[0].args["add"], query

    assert bound(queue="mail") == (2, 'depth{queue="mail"}')
    assert bound(queue='a"} or ${service}', extra="4") == (4, r'depth{queue="a\"} or ${service}"}')
    for labels in ({}, *({"queue": "q", "extra": bad} for bad in ("6", "1.5", "two", "0"))):
        with pytest.raises(RefusedError):
            bound(**labels)


def as_known_to(published, current):
    """Without the probes and actions that were added since, which an integration may bring."""
    current = deepcopy(current)
    for part, key in ("RunbookStep", "action"), ("Check", "probe"):
        known, named = (it["$defs"][part]["properties"][key] for it in (published, current))
        named["enum"] = [name for name in named["enum"] if name in known["enum"]]
    check = current["$defs"]["Check"]
    probes = check["properties"]["probe"]["enum"]
    check["allOf"] = [
        it for it in check["allOf"] if it["if"]["properties"]["probe"]["const"] in probes
    ]
    return current


def test_the_published_schema_is_current_and_judges_as_the_product_does():
    published = json.loads((ROOT / "runbooks/runbook.schema.json").read_text())
    current = json.loads(cli("schema").stdout)
    assert as_known_to(published, current) == published, "Write it anew: aiops runbook schema"
    validator = jsonschema.Draft202012Validator(current)
    validator.check_schema(current)

    for text in (
        RUNBOOK,
        *(path.read_text() for path in ROOT.glob("aiops/integrations/*/runbooks/*.yaml")),
    ):
        validator.validate(yaml.safe_load(text))
    for old, new in [
        ("scale_replicas", "scale"),
        ("timeout: 5m", "target: cart"),
        ("probe: tcp,", "probe: tcp, field: ok,"),
    ]:
        assert not validator.is_valid(yaml.safe_load(RUNBOOK.replace(old, new)))


def test_runbooks_go_to_git_and_come_back_unchanged(db, tmp_path):
    assert cli("import", written(tmp_path, RUNBOOK)).stdout == "queue v1: draft\n"
    assert cli("export").stdout == ""
    assert cli("import", "--activate", tmp_path).stdout == "queue v1: active\n"
    assert not awaiting_review()

    cli("export", "--to", tmp_path / "git")
    assert cli("import", tmp_path / "git").stdout == "queue v1: active, unchanged\n"
    assert "No active runbook is called nope" in cli("export", "nope").stderr


@pytest.mark.parametrize("other", ["name: x", definition("queue").as_yaml()])
def test_one_bad_file_keeps_all_out(db, tmp_path, other):
    written(tmp_path, RUNBOOK), written(tmp_path, other, "s.yml")

    result = cli("import", "--activate", tmp_path)

    assert "s.yml:1: " in result.stderr
    assert versions.active_version("queue") is None
    assert "s.yml:1: " in cli("check", tmp_path).stderr


def test_prose_goes_into_the_knowledge_base_without_a_model(db, tmp_path):
    result = cli("import", written(tmp_path, PROSE, "Mailer.md"))

    assert "No draft: No model is configured." in result.stdout
    assert KnowledgeDocument.objects.get().name == "Mailer.md"


def test_with_a_model_prose_becomes_a_draft_that_has_no_action(db, tmp_path, model):
    model.will(RESTATED | {"action": [{"action": "restart_service"}]})
    for _ in range(2):
        assert "mailer v1: draft" in cli("import", written(tmp_path, PROSE, "Mailer.md")).stdout

    draft = awaiting_review().get().definition
    assert draft.detect.alerts == ["QueueBacklog"]
    assert draft.compact()["action"] == [{"human": "Restart the mailer."}]
    assert len(model.requests) == 1
