"""Teaches AIOps a cause and its fix, and reads how well it has learnt."""

import json

from click.testing import CliRunner

from aiops.cli import main
from aiops.workflows.investigation import responding
from learning.feedback import confirm_cause
from tests.support.runbooks import full

CLEAN = [{"action": "clean_disk"}]


def taught(estate, incident, steps, check=None, summary="So it was.", **cause):
    person = estate.person
    if check:
        evidence = responding.run_probe(incident.pk, "disk_usage", {}, actor=person)
        responding.pin_check(incident.pk, evidence.pk, actor=person, op=">", value=check)
    fix = {"steps": steps, "verify": [full(50, op="<")] if steps == CLEAN else []}
    responding.diagnose(incident.pk, actor=person, summary=summary, **fix, **cause)
    assert estate.approve(estate.settled(incident)).last_event == "verify_passed"
    confirm_cause(incident.pk, actor=person)
    estate.days_later()
    return incident


def targets_of(incident):
    return [step.target_name for step in incident.plans.get().steps.all()]


def evaluate(*options):
    done = CliRunner().invoke(main, ["eval", "--json", *options], catch_exceptions=False)
    outcome = json.loads(done.stdout.splitlines()[-1])
    outcome["targets"] = {each["name"]: each for each in outcome["targets"]}
    return done.exit_code, outcome
