"""Scores the ranker on labelled cases beside two published baselines, and times it.

python -m bench.ranker FOLDER    (case folders and their labels.json)
"""

import argparse
import itertools
import json
import time
import warnings
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from incidents.investigation.ranker.case import Case, Series
from incidents.investigation.ranker.folders import case_folders, read_case
from incidents.investigation.ranker.scoring import Weights, rank

GRID = {
    "saturation": (1, 1.5, 2),
    "logs": (0.5, 1, 1.5),
    "handed_down": (0.4, 0.6, 0.8),
    "hint": (0.1, 0.25, 0.5),
}


def ranker(case, weights=Weights()):  # noqa: B008
    return [ranked.service for ranked in rank(case, weights).services]


def by_largest_deviation(case, centre, spread):
    before, during = case.values[case.times < case.onset], case.values[case.times >= case.onset]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        scale = spread(before)
        # A flat past would divide by nought.
        scale[scale < 1e-12] = 1
        deviation = np.nan_to_num(
            np.nanmax(np.abs(during - centre(before, axis=0)) / scale, axis=0)
        )
    return list(dict.fromkeys(case.series[i].service for i in np.argsort(-deviation)))


def n_sigma(case):
    return by_largest_deviation(case, np.nanmean, lambda before: np.nanstd(before, axis=0))


def baro(case):
    def interquartile_range(before):
        return np.subtract(*np.nanpercentile(before, [75, 25], axis=0))

    return by_largest_deviation(case, np.nanmedian, interquartile_range)


def place(ranking, causes):
    return next((i for i, service in enumerate(ranking, 1) if service in causes), np.inf)


def figures(places):
    top = [np.mean(np.array(places) <= k) for k in range(1, 6)]
    return f"{top[0]:.2f} / {top[2]:.2f} / {np.mean(top):.2f}"


def cross_validated(cases, causes, groups):
    """Each group's places, under the weights that do best on all the other groups."""
    grid = [
        Weights(**dict(zip(GRID, row, strict=True))) for row in itertools.product(*GRID.values())
    ]
    places = np.array(
        [[place(ranker(c, w), cause) for c, cause in zip(cases, causes, strict=True)] for w in grid]
    )
    held_out = np.zeros(len(cases))
    for group in set(groups):
        held = np.array([each == group for each in groups])
        held_out[held] = places[(1 / places[:, ~held]).sum(axis=1).argmax(), held]
    return held_out


def report_accuracy(folder):
    labels = json.loads((folder / "labels.json").read_text())
    folders = case_folders(folder)
    cases = [read_case(path) for path in folders]
    causes = [labels[path.name]["root_cause"] for path in folders]
    systems = [json.loads((path / "case.json").read_text()).get("dataset", "?") for path in folders]
    pairs = [(*labels[path.name]["root_cause"], labels[path.name]["fault"]) for path in folders]
    methods = {
        "N-Sigma": n_sigma,
        "BARO scorer": baro,
        "Ranker": ranker,
        "Ranker, no logs": lambda case: ranker(replace(case, logs=[])),
        "Ranker, no topology": lambda case: ranker(replace(case, calls=[])),
    }
    rows = {
        name: np.array([place(method(c), cause) for c, cause in zip(cases, causes, strict=True)])
        for name, method in methods.items()
    }
    rows["Ranker, weights chosen without the pair"] = cross_validated(cases, causes, pairs)
    rows["Ranker, weights chosen without the system"] = cross_validated(cases, causes, systems)
    columns = {name: np.array(systems) == name for name in sorted(set(systems))}
    columns["all"] = np.full(len(cases), True)
    print("| top-1 / top-3 / Avg@5 |", *(f"{n} ({c.sum()}) |" for n, c in columns.items()))
    print("|---" * (len(columns) + 1) + "|")
    for name, places in rows.items():
        print(f"| {name} |", *(f"{figures(places[chosen])} |" for chosen in columns.values()))

    by_pair = defaultdict(list)
    for pair, found in zip(pairs, rows["Ranker"], strict=True):
        by_pair[pair].append(found)
    top_1, top_3 = (np.mean([np.mean(np.array(p) <= k) for p in by_pair.values()]) for k in (1, 3))
    print(f"\nEach of the {len(by_pair)} pairs counted once: {top_1:.2f} / {top_3:.2f}")
    sure = np.array([rank(case).sure for case in cases])
    for name, chosen in (("Stands out", sure), ("Not sure", ~sure)):
        print(f"{name}: first is right in {(rows['Ranker'][chosen] == 1).sum()} of {chosen.sum()}")


def report_speed(services, metrics=12, rows=240):
    random = np.random.default_rng(0)
    kinds = ["latency_p{}", "success_pct_{}", "cpu_pct_{}", "request_rate_{}"]
    series = [
        Series(f"s{i}", kinds[m % 4].format(m)) for i in range(services) for m in range(metrics)
    ]
    calls = [(f"s{random.integers(i)}", f"s{i}") for i in range(1, services) for _ in range(3)]
    values = random.lognormal(size=(rows, len(series)))
    case = Case("s0", "latency", 15 * (rows - 10), 15.0 * np.arange(rows), series, values, calls)
    started = time.perf_counter()
    rank(case)
    print(f"{services} services, {len(series)} series: {time.perf_counter() - started:.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    report_accuracy(parser.parse_args().folder)
    report_speed(50)
    report_speed(500)
