"""Fuzzes the adapters, the matcher parser, the runbook loader and the command gate.

    pip install atheris
    python -m bench.fuzz --seconds 120 [TARGET...]

Each input must give a result that can be stored, or a refusal with its cause, within 10 s and 2 GB.
One that does not is printed, and saved in the present folder as `fuzz-TARGET-...`; keep it as a
case in tests/incidents/alerts/test_fuzz_findings.py. It needs no server.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import django
import msgspec
import yaml

ROOT = Path(__file__).parents[1]
_ODD_TEXTS = r"""
    \u0000 \udc00 ² İ [:: http://[ ${ ${labels.} ${params.n} {x} ( - = nan 1e999 999999w999999w
    9999-12-31T23:59:59-23:00 0001-01-01T00:00:00+23:00
"""
# As they are written in JSON, which is YAML too.
ODD_JSON = [
    *(f'"{text}"' for text in ["", " ", "x" * 5000, "999999w" * 200, *_ODD_TEXTS.split()]),
    *["null", "true", "-1", "0", "9" * 400, "1e308", "NaN", "[]", "{}", "[null]", '{"": {}}'],
]
ODD_YAML = [
    *[".nan", "-.inf", "0x" + "f" * 5000, "0x_", '"\\UFFFFFFFF"', "{1: 2}", "{<<: 1}", "&a [*a]"],
    *["!!binary /w==", "!!set {a}", "!!timestamp 2030-01-01", "!!int x", "!!pairs [a: b]"],
]
_RUNBOOK_WITH_EVERY_KEY = b"""
name: all
title: All
detect: {alerts: A, matchers: a=~"b"}
parameters: {n: {source: labels.n, type: integer, default: 2, pattern: ".", minimum: 1}}
diagnose:
  cause: ${service}
  failure_mode: stuck
  checks: [&up {probe: promql, args: {query: "up > ${params.n}"}, op: ">", value: 1}]
action:
  - parallel: [{action: scale_replicas, target: a, args: {replicas: "${params.n}"}}]
  - {condition: *up, then: [{human: Look, timeout: 5m}]}
  - {action: call_webhook, args: {operation: a, arguments: {b: 1}}}
rollback: [{action: clean_disk, args: {older_than: 1h}}]
soak: 1m
cooldown: 1m
"""


def adapter(data):
    from incidents.alerts.senders import SENDERS, Post

    kind, _, body = data.partition(b"\n")
    if sender := SENDERS.get(kind.decode(errors="replace")):
        sender.token_in_body(body)
        parsed = sender.parse(Post(body, datetime.now(UTC)))
        assert parsed.envelopes or parsed.note
        envelopes = msgspec.to_builtins(parsed.envelopes, builtin_types=[datetime])
        _assert_storable([parsed.note, parsed.link, *envelopes])


def matchers(data):
    from incidents.alerts.matchers import parse_matchers

    text = data.decode(errors="replace")
    parsed = parse_matchers(text)
    parsed.matches({matcher.name: text for matcher in parsed})
    assert len(text) > 5000 or parse_matchers(str(parsed)) == parsed


def runbook(data):
    from runbooks.schema import read_definitions

    for definition in read_definitions(data, "fuzz.yaml"):
        stored = definition.model_dump(mode="json")
        _assert_storable(stored)
        again = type(definition).model_validate(json.loads(json.dumps(stored, allow_nan=False)))
        assert again.model_dump(mode="json") == stored


def command(data):
    """The last line is a parameter's value, and the others are the template's words."""
    from remediation.scripts import gate, templates

    *template, value = data.decode(errors="replace").split("\n")
    parameters = templates.PARAMETERS.validate_python({"x": {"type": "word"}})
    argv = templates.fill(template, parameters, {"x": value})
    gate.least_danger(argv)
    assert argv[0] == template[0] and argv[0].startswith("/")
    assert not set("".join(argv)) & set("`;&|<>\0\n")
    assert [word.startswith("-") for word in argv] == [word.startswith("-") for word in template]


TARGETS = {target.__name__: target for target in (adapter, matchers, runbook, command)}


def check(target, data):
    from aiops.core.errors import RefusedError

    try:
        TARGETS[target](data)
    except RefusedError as refusal:
        assert str(refusal).encode()


def _slots(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _slots(value[key])


def _assert_storable(value):
    for holder, key in _slots(value):
        if isinstance(holder[key], str):
            assert b"\0" not in f"{key}{holder[key]}".encode()
        elif isinstance(holder[key], datetime):
            assert holder[key] + timedelta(days=3650) > datetime(1970, 1, 1, tzinfo=UTC)


def seeds(target):
    if target == "adapter":
        payloads = (ROOT / "tests/wire/payloads").glob("*/*.json")
        generic = b'generic\n{"name": "A", "id": "1", "starts_at": 1, "labels": {"a": "b"}}'
        return [generic, *(f"{p.parent.name}\n".encode() + p.read_bytes() for p in payloads)]
    if target == "runbook":
        shipped = ROOT.glob("aiops/integrations/*/runbooks/*.yaml")
        return [_RUNBOOK_WITH_EVERY_KEY, *(path.read_bytes() for path in shipped)]
    if target == "matchers":
        return [rb'{a="b\"c", "d e"=~"x|y\d{2,3}", f!=g}', b"a=b\nc!~(d)+"]
    return [
        b"/usr/local/bin/set-pool\n--size={x}\n5",
        b"/usr/bin/sudo\n-n\n/usr/bin/python3\n-m\ntool\n{x}\ncart",
        b"/usr/bin/docker\nexec\n{x}\n/usr/bin/perl\n/opt/fix.pl\napp",
    ]


def with_one_odd_value(target, data, place, choice):
    """Changes of single bytes seldom get past the parser, so this changes a whole value."""
    if target == "adapter":
        kind, _, body = data.partition(b"\n")
        head, tree, odd = kind + b"\n", json.loads(body), ODD_JSON
    else:
        head, tree, odd = b"", yaml.load(data, yaml.CSafeLoader), ODD_JSON + ODD_YAML
    slots = list(_slots(tree))
    holder, key = slots[place % len(slots)]
    holder[key] = "<odd>"
    return head + json.dumps(tree).replace('"<odd>"', odd[choice % len(odd)]).encode()


def fuzz(target, seconds):
    import atheris

    os.environ.update(DJANGO_SETTINGS_MODULE="aiops.settings", AIOPS_SECRET_KEY="unused")
    watched = ["aiops.core.yamlfile", "incidents.alerts", "remediation.scripts", "runbooks"]
    with atheris.instrument_imports(include=watched, enable_loader_override=False):
        django.setup()
        for seed in seeds(target):
            check(target, seed)

    def mutate(data, most, seed):
        chance = random.Random(seed)
        if target in ("adapter", "runbook") and chance.random() < 0.7:
            with suppress(Exception):
                return with_one_odd_value(target, data, seed, chance.randrange(1000))[:most]
        return atheris.Mutate(data, most)

    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(seeds(target)):
            Path(corpus, str(number)).write_bytes(seed)
        options = [f"-max_total_time={seconds}", "-timeout=10", "-max_len=30000", "-verbosity=0"]
        options += [f"-artifact_prefix=fuzz-{target}-", "-print_final_stats=1"]
        atheris.Setup(["fuzz", *options, corpus], lambda d: check(target, d), custom_mutator=mutate)
        atheris.Fuzz()


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(TARGETS))
    parser.add_argument("--seconds", type=int, default=120, help="for each target")
    options = parser.parse_args()
    if unknown := set(options.targets) - TARGETS.keys():
        parser.error(f"not a target: {', '.join(unknown)}")
    if len(options.targets) == 1:
        fuzz(options.targets[0], options.seconds)
    # libFuzzer ends its process, so each target has its own.
    one = [sys.executable, "-m", "bench.fuzz", f"--seconds={options.seconds}"]
    failed = [
        name for name in options.targets or TARGETS if subprocess.run([*one, name]).returncode
    ]
    raise SystemExit(f"Found something in: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
