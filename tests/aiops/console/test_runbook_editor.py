"""The editor, as its script talks to it."""

import json
from itertools import chain

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from aiops.console.runbooks.draft_text import MAX_CHARACTERS, DraftText
from aiops.console.runbooks.flow import Flow
from aiops.console.runbooks.outline import Outline
from incidents.evidence.probes import PROBES
from remediation.actions import catalogue
from runbooks.models import RunbookVersion
from runbooks.versions import library
from tests.support.runbook_pages import LOGS_PILE_UP, draft
from tests.support.runbooks import awaiting_review


def edited(text, *edits):
    return DraftText(text).edited(json.dumps(edits))[0]


def typed(path, text, kind="text"):
    return {"op": "set", "path": path, "kind": kind, "text": text}


def outline_of(draft):
    return Outline(Flow(draft.data), draft.problems)


def shown_at(draft):
    return {place.path: problem for problem, place in outline_of(draft).problems}


def inputs_of(outline):
    def within(holder):
        for item in holder.items:
            yield from item.fields
            for inner in item.lists:
                yield from within(inner)

    holders = outline.parameters, outline.checks, outline.action, outline.verify, outline.rollback
    fields = chain(*outline.fields.values(), *map(within, holders))
    return [each for each, _place in fields]


def test_a_whole_runbook_is_written_with_forms_alone():
    draft = edited(
        "",
        typed("diagnose.cause", "磁盘满了: yes"),
        typed("name", "by-forms"),
        typed("title", "404"),
        typed("detect.alerts", "DiskFull\r\n\n HostDown ", "lines"),
        typed("diagnose.failure_mode", "no"),
        {"op": "add", "path": "parameters", "kind": "parameter"},
        typed("parameters.0", "more", "name"),
        typed("parameters.0.default", "2", "scalar"),
        {"op": "add", "path": "diagnose.checks", "kind": "check"},
        typed("diagnose.checks.0.probe", "process_status"),
        typed("diagnose.checks.0.value", "false", "scalar"),
        {"op": "add", "path": "action", "kind": "action"},
        typed("action.0.action", "scale_replicas"),
        typed("action.0.args.add", "${params.more}", "scalar"),
        {"op": "add", "path": "action", "kind": "condition"},
        typed("action.1.condition.probe", "http"),
        typed("action.1.condition.value", "503", "scalar"),
        {"op": "move", "path": "action.0", "into": "action.1.otherwise", "index": 0},
    )

    assert draft.problems == []
    assert draft.text.startswith("name: by-forms\ntitle: '404'\ndetect:")
    assert draft.definition.detect.alerts == ["DiskFull", "HostDown"]
    assert draft.definition.diagnose.checks[0].value is False
    assert draft.definition.compact()["action"] == [
        {
            "condition": {"probe": "http", "value": 503},
            "otherwise": [{"action": "scale_replicas", "args": {"add": "${params.more}"}}],
        }
    ]


def test_retyping_what_each_field_shows_changes_no_shipped_runbook():
    for definition in library():
        text = definition.as_yaml()
        shown = inputs_of(outline_of(DraftText(text)))

        again = edited(text, *(typed(it.path, it.text, it.kind) for it in shown))

        assert again.definition == definition


def test_every_argument_of_every_probe_and_action_has_a_field():
    checks = [{"probe": name} for name in PROBES]
    steps = [{"action": name} for name in catalogue()]
    draft = DraftText(json.dumps({"verify": checks, "action": steps}))

    paths = {it.path for it in inputs_of(outline_of(draft))}

    for part, schemas in (("verify", PROBES), ("action", catalogue())):
        for position, schema in enumerate(schemas.values()):
            assert {f"{part}.{position}.args.{name}" for name in schema.model_fields} <= paths


def test_a_problem_stands_at_its_field_and_its_line_and_the_text_stays():
    draft = edited(LOGS_PILE_UP, typed("action.0.args.older_than", "soon"), typed("title", ""))

    problems = shown_at(draft)

    assert problems["title"].missing
    wrong = problems["action.0.args.older_than"]
    assert "not a duration" in wrong.message
    assert draft.text.splitlines()[wrong.line - 1].strip() == "older_than: soon"


def test_a_form_keeps_what_it_has_no_field_for_and_edits_one_use_of_an_alias():
    text = "ownr: me\nverify:\n- &up {probe: http, value: 200, colour: red}\n- *up\n"

    data = yaml.safe_load(edited(text, typed("verify.0.value", "204", "scalar")).text)

    assert data["ownr"] == "me"
    assert [(it["value"], it["colour"]) for it in data["verify"]] == [(204, "red"), (200, "red")]


KEYS = "name detect alerts parameters diagnose checks action verify args probe value condition then"
ANYTHING = st.recursive(
    st.sampled_from([None, True, 3, "", "http", "clean_disk", "${x}"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from([*KEYS.split(), "parallel", "human"]), inner, max_size=4)
    ),
    max_leaves=12,
)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.dictionaries(st.sampled_from(KEYS.split()[:8]), ANYTHING))
def test_yaml_of_any_shape_has_forms_and_a_list_of_problems(data):
    outline = outline_of(DraftText(yaml.safe_dump(data)))

    assert outline.problems
    assert all(isinstance(it.text, str) for it in inputs_of(outline))


@pytest.mark.parametrize(
    ("text", "edits", "said"),
    [
        ("title: [", [typed("title", "x")], "Mend the YAML first"),
        ("title: a\nname: [", [], "line 2"),
        ("- a list", [], "Expected keys and values"),
        ("#" * (MAX_CHARACTERS + 1), [], "at most"),
        ("action: [" + "{}," * 5000 + "]", [], "far more than"),
        (LOGS_PILE_UP, [{"op": "remove", "path": "action.7"}], "no longer in the runbook"),
        (
            LOGS_PILE_UP,
            [{"op": "move", "path": "action.0", "into": "action.0.then", "index": 0}],
            "into itself",
        ),
        (LOGS_PILE_UP, [{"op": "shred"}], "does not match any"),
    ],
    ids=range(8),
)
def test_what_cannot_be_done_is_explained(console, text, edits, said):
    response = console.post("/runbooks/-/preview/", {"yaml": text, "edits": json.dumps(edits)})

    assert said in response.text


def test_sending_an_edited_draft_replaces_it_and_keeps_its_incident(console, awaiting_approval):
    first = draft(source_incident_id=awaiting_approval.pk)
    form = {"yaml": LOGS_PILE_UP.replace("85", "88"), "replaces": first.pk, "note": "Stricter"}

    tried = console.post("/runbooks/-/try/", form | {"tried": awaiting_approval.pk}).json()
    sent = [console.post("/runbooks/-/save/", form).json() for _twice in range(2)]

    assert "used_percent is 90%; expected &gt; 88%" in tried["html"]
    assert sent == [{"url": "/runbooks/logs-pile-up/v2/"}] * 2
    assert awaiting_review().get().source_incident == awaiting_approval


@pytest.mark.parametrize("title", ["", '"a\\0b"', '"\\ud800"'])
def test_what_cannot_be_stored_is_refused(console, title):
    text = LOGS_PILE_UP.replace("Rotated logs pile up", title)

    assert console.post("/runbooks/-/preview/", {"yaml": text}).status_code == 200
    assert console.post("/runbooks/-/save/", {"yaml": text}).status_code == 400
    assert not RunbookVersion.objects.exists()
