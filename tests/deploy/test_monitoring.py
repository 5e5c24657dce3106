import json
import logging
import re
import subprocess

import promql_parser
import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from aiops.core import clock, logs
from aiops.jobs import queue, runner
from aiops.jobs.queue import Queue
from aiops.jobs.registry import handlers
from incidents import lifecycle, stages
from incidents.investigation.models import Exchange
from remediation.policy import controls
from tests.support.alerts import member, send
from tests.support.paths import ROOT
from tests.support.servers import system_program
from tests.support.sites import live_through

MONITORING = ROOT / "deploy" / "monitoring"
RULES = MONITORING / "alerts.yaml"


def scrape(api):
    families = text_string_to_metric_families(api.get("/metrics").text)
    return [sample for family in families for sample in family.samples]


def promtool(*arguments, **options):
    argv = [system_program("promtool", package="prometheus"), *map(str, arguments)]
    done = subprocess.run(argv, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


def ask_a_model(**fields):
    sizes = {"input_tokens": 70, "output_tokens": 30, "cost": "0.25"}
    Exchange.objects.create(at=clock.now(), model="large", request={}, **sizes | fields)


def test_metrics_show_lag_states_tiers_jobs_and_model_use(api, estate):
    live_through(estate)
    controls.pause(actor=estate.person)
    send(estate.source, member(), triage=False)
    estate.timeline.jump(seconds=100)
    ask_a_model()
    ask_a_model(error="It timed out.")

    seen = {(s.name.removeprefix("aiops_"), *s.labels.values()): s.value for s in scrape(api)}

    expected = {
        ("inbox_pending",): 1,
        ("incidents_open", "rca_ready"): 1,
        ("incidents_last_day", "1"): 2,
        ("incidents_last_day", "3"): 0,
        ("model_calls_today", "large"): 2,
        ("model_errors_today", "large"): 1,
        ("model_tokens_today", "large"): 200,
        ("model_cost_today", "large"): 0.5,
        ("remediation_paused",): 1,
    }
    assert {key: seen[key] for key in expected} == expected
    assert min(seen["inbox_lag_seconds",], seen["job_wait_seconds", "triage"]) >= 100
    assert seen["jobs_due", "triage"] >= 1
    promtool("check", "metrics", input=api.get("/metrics").text)


def test_rules_and_dashboard_ask_only_for_what_is_served_and_show_all_of_it(api):
    ask_a_model()
    served = {sample.name: set(sample.labels) for sample in scrape(api)} | {"up": {"job"}}
    rules = yaml.safe_load(RULES.read_text())["groups"][0]["rules"]
    panels = json.loads((MONITORING / "dashboard.json").read_text())["panels"]

    asked = set()
    for query in [*rules, *(target for panel in panels for target in panel["targets"])]:
        parsed = str(promql_parser.parse(query["expr"]))
        names = set(re.findall(r"\b(?:aiops_\w+|up)\b", parsed))
        assert names, query
        assert names <= set(served), query
        labels = set(re.findall(r"(?:by \(|\{\{ ?(?:\$labels\.)?)(\w+)", str(query)))
        assert labels <= set().union(*map(served.get, names)), query
        asked |= names
    assert asked == set(served)


def test_promtool_finds_every_rule_quiet_on_a_sound_site_and_firing_on_a_broken_one(api, tmp_path):
    ask_a_model()
    samples = scrape(api)

    def case(up, value_of, firing):
        series = {'up{job="aiops"}': up}
        for sample in samples:
            labels = ",".join(f'{name}="{value}"' for name, value in sample.labels.items())
            series[f"{sample.name}{{{labels}}}"] = value_of(sample)
        count = 'count(count by (alertname) (ALERTS{alertstate="firing"})) or vector(0)'
        return {
            "interval": "1m",
            "input_series": [{"series": s, "values": f"{v}+0x250"} for s, v in series.items()],
            "promql_expr_test": [
                {"expr": count, "eval_time": "245m", "exp_samples": [{"value": firing}]}
            ],
        }

    every_rule = RULES.read_text().count("- alert:")
    tests = [
        case(1, lambda sample: sample.value, 0),
        case(0, lambda sample: 1 if "paused" in sample.name else 999, every_rule),
    ]
    (tmp_path / "test.yaml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": tests}))

    promtool("check", "rules", RULES)
    promtool("test", "rules", tmp_path / "test.yaml")


@pytest.fixture
def json_log(caplog):
    caplog.handler.setFormatter(logs.JsonFormatter())
    caplog.set_level(logging.INFO, "aiops")
    return lambda: [json.loads(line) for line in caplog.text.splitlines()]


def test_log_lines_are_json_name_their_incident_and_hold_no_secret(
    transactional_db, api, json_log, monkeypatch
):
    def fail(_):
        raise ValueError('Refused:\n"password": "hunter2"')

    monkeypatch.setitem(handlers(), stages.INVESTIGATE.name, (stages.INVESTIGATE, fail))
    incident = lifecycle.open_incident("Slow", reason="支付 token=hunter2")
    queue.enqueue(stages.INVESTIGATE, incident.pk)
    runner.run_next(Queue.INVESTIGATION)
    api.post(f"/api/v1/incidents/{incident.pk}/comment", {"wrong": 1})
    logging.getLogger("aiops").warning("Of no incident.")

    opened, failed, refused, other = json_log()[-4:]
    assert [line["incident"] for line in (opened, failed, refused)] == [incident.pk] * 3
    assert (opened["event"], opened["message"]) == ("incident_opened", "支付 token=[redacted]")
    assert (failed["job"], failed["level"]) == ("incident.investigate", "error")
    assert "ValueError" in failed["exception"]
    assert "hunter2" not in str(json_log())
    assert "incident" not in other


def test_a_line_break_in_a_text_cannot_pass_for_a_line_of_the_log():
    record = logging.makeLogRecord({"msg": "token=hunter2\n2030-01-01 INFO ok", "incident": 7})

    first, second = logs.TextFormatter().format(record).splitlines()

    assert first.endswith(" incident=7: token=[redacted]")
    assert second.startswith("    ")
