"""Scores the look on recorded Kubernetes clusters with labelled faults.

python -m bench.kubernetes FOLDER

It prints a JSON line for each case. If FOLDER has a labels.json, the score goes to standard error.
"""

import argparse
import json
import os
import secrets
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import django

from bench.kubernetes.causes import cause_of, object_of


def causes_in(folder):
    # These import the models.
    from aiops.integrations.kubernetes.diagnosis.examining import examine_cluster
    from bench.kubernetes.recorded import Recorded
    from incidents.catalog.resource import Resource
    from incidents.investigation.diagnose import diagnose
    from incidents.investigation.look.question import Question

    recorded = Recorded.read(folder)

    def examine(question):
        asked = replace(question, prometheus=recorded)
        return examine_cluster(recorded.cluster(), asked, [recorded.namespace], Resource())

    question = Question(recorded.now, [], lambda labels: Resource(), examiners={"": examine})
    return diagnose(question).causes


def answer(folder):
    found = next(iter(causes_in(folder)), None)
    return {
        "case": folder.name,
        "object": object_of(found) if found else None,
        "cause": cause_of(found) if found else None,
        "confirmed": bool(found and found.confirmed),
    }


def score(answers, labels):
    def is_right(it):
        return all(it[key] == labels[it["case"]][key] for key in ("object", "cause"))

    right = list(filter(is_right, answers))
    confirmed = [it for it in answers if it["confirmed"]]
    wrong = sum(not is_right(it) for it in confirmed)
    yield f"Both right: {len(right)} of {len(answers)} ({len(right) / len(answers):.2f})"
    yield f"Confirmed: {len(confirmed)}, of which wrong: {wrong}"
    missed = Counter(labels[it["case"]]["cause"] for it in answers if not is_right(it))
    yield from (f"Missed {count} of {cause}" for cause, count in missed.most_common())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    if not (cases := sorted(path.parent for path in folder.glob("*/case.json"))):
        parser.error(f"{folder} has no folder with a case.json.")
    os.environ["AIOPS_SECRET_KEY"] = secrets.token_urlsafe()
    os.environ["DJANGO_SETTINGS_MODULE"] = "aiops.settings"
    django.setup()
    answers = []
    for case in cases:
        answers.append(answer(case))
        print(json.dumps(answers[-1]), flush=True)
    if (labels := folder / "labels.json").exists():
        print(*score(answers, json.loads(labels.read_text())), sep="\n", file=sys.stderr)


if __name__ == "__main__":
    main()
