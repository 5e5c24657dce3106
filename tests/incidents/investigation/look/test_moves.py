"""Which of a replica's series count as having leapt."""

import random

import numpy as np
import pytest

from aiops.connectors.prometheus import Series
from incidents.catalog.resource import Resource
from incidents.investigation.look.conditions import Clock
from incidents.investigation.look.moves import leaps
from incidents.investigation.look.replicas import Replica

TIMES = np.arange(0.0, 200, 10)
CLOCK = Clock(TIMES, onset=160, lead=40)
AFTER = TIMES > 160


def series(name, values):
    points = [(at, str(value)) for at, value in zip(TIMES, values, strict=True) if value == value]
    return Series({"__name__": name}, points)


def gauge(before, after):
    return np.where(AFTER, after, before)


def counter(before, after):
    return np.cumsum(10.0 * gauge(before, after))


def leapt(exported=False, **values):
    replica = Replica(Resource(service="shop"))
    replica.exported = exported
    found = leaps(replica, [series(*each) for each in values.items()], CLOCK)
    return {it.metric: (it.old, it.new, it.is_rate) for it in found}


@pytest.mark.parametrize(
    ("name", "values", "told"),
    [
        ("jobs_total", counter(1, 50), (1, 50, True)),
        ("jobs_total", counter(20, 0), (20, 0, True)),
        ("jobs_total", np.where(AFTER, counter(0, 5), np.nan), (0, 5, True)),
        ("temp_files", counter(1, 50), (1, 50, True)),
        ("queues", gauge(3, 90), (3, 90, False)),
        ("ttl_seconds", gauge(3600, 3), (3600, 3, False)),
        ("jobs_total", counter(10, 20), None),
        ("queues", gauge(0, 3), None),
        ("buffer_bytes", gauge(100, 100_000), None),
    ],
)
def test_a_series_leaps_if_it_leaves_its_range_by_more_than_noise(name, values, told):
    assert leapt(steady=gauge(1, 1), **{name: values}) == ({name: told} if told else {})


def test_what_falls_with_a_restart_has_not_leapt():
    starts_anew = np.where(AFTER, TIMES - 160, TIMES)

    assert leapt(jobs_total=starts_anew, entries=gauge(5000, 10)) == {}


def test_an_exporters_own_runtime_is_not_that_of_what_it_watches():
    assert leapt(go_goroutines=gauge(8, 900)) and not leapt(True, go_goroutines=gauge(8, 900))


@pytest.mark.parametrize("seed", range(20))
def test_a_series_that_only_wobbles_does_not_leap(seed):
    chance = random.Random(seed)
    scale = 10 ** chance.uniform(-2, 9)
    wobbling = np.array([scale * chance.uniform(1, 2) for _ in TIMES])

    assert leapt(depth=wobbling, sent_bytes_total=np.cumsum(wobbling)) == {}
