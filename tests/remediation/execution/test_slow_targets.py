"""A fix is made just where calls have timed out, so no reading of its own is refused for that."""

from contextlib import suppress
from contextvars import Context

import pytest

from aiops.connectors import breaker
from aiops.connectors.errors import TooSlowError
from incidents import stages
from incidents.states import Status
from tests.support.fixes import (
    FIXING,
    Dial,
    allow_unattended,
    diagnosed,
    fresh,
    reads,
    run_out_the_gates,
    turn,
)
from tests.support.jobs import run_jobs


@pytest.fixture
def slow_down(dials, monkeypatch):
    """From then on, a call of somebody else's times out before each reading of a dial."""
    allow_unattended()
    dials.add("cart")
    plain = Dial.value

    def time_out():
        with suppress(TooSlowError), breaker.calling(dials.reader, 0.01):
            raise TooSlowError("It did not answer.")

    def read(dial):
        breaker._state_of.cache_clear()
        Context().run(time_out)
        with breaker.calling(dials.reader, 0.01):
            return plain.fget(dial)

    monkeypatch.setattr(breaker, "_test", lambda *_: None)
    yield lambda: monkeypatch.setattr(Dial, "value", property(read, plain.fset))
    breaker._state_of.cache_clear()


def test_a_fix_is_planned_and_made_and_its_health_check_is_read(dials, slow_down):
    incident = diagnosed(turn("cart"))

    slow_down()
    run_jobs(*FIXING)

    assert (dials.record, fresh(incident).status) == (["turn cart 1"], Status.RESOLVED)


def test_a_fix_is_undone(dials, slow_down, timeline):
    diagnosed(turn("cart"), verify=[reads("cart", 7)])
    run_jobs(*FIXING)

    slow_down()
    run_out_the_gates(timeline)

    assert dials.record == ["turn cart 1", "undo cart 0"]


def test_the_gates_wait_for_a_hung_connection_only_once_a_try(dials, slow_down, monkeypatch):
    diagnosed(turn("cart"), verify=[reads("cart", number) | {"op": "<="} for number in (1, 2, 3)])
    run_jobs(stages.PLAN, stages.EXECUTE)
    calls = []

    def hang(dial):
        with breaker.calling(dials.reader, 0.01):
            calls.append(dial)
            raise TooSlowError("It did not answer.")

    monkeypatch.setattr(Dial, "value", property(hang))
    run_jobs(stages.VERIFY)

    assert len(calls) == 1
