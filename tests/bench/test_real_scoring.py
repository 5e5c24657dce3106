import pytest

from bench.real.faults import FAULTS, load

SINGLE = [fault for fault in FAULTS.values() if len(fault.causes) == 1]


def said(component, summary, failure_mode="", confirmed=True):
    return {
        "component": component,
        "failure_mode": failure_mode,
        "summary": summary,
        "confirmed": confirmed,
    }


def test_there_are_enough_faults_of_each_kind():
    assert len(SINGLE) >= 40
    assert sum(not fault.causes for fault in FAULTS.values()) >= 5
    assert any(len(fault.causes) == 2 for fault in FAULTS.values())
    assert any(fault.causes[0].replica for fault in SINGLE)


@pytest.mark.parametrize("fault", SINGLE, ids=lambda fault: fault.name)
def test_the_truth_is_right_and_a_symptom_is_not(fault):
    (cause,) = fault.causes
    assert fault.score(said(cause.component, fault.truth)).confirmed

    symptom = f"Over 10% of the requests on {cause.replica or cause.component} fail."
    score = fault.score(said(cause.component, symptom))
    assert score.component and not score.mechanism and score.wrongly_confirmed


def test_the_right_words_about_another_component_count_for_nothing():
    score = FAULTS["redis-stopped"].score(said("shop", "Redis on cache1 is not running."))

    assert not score.component and not score.mechanism and score.wrongly_confirmed


@pytest.mark.parametrize(
    ("component", "summary", "right"),
    [
        ("app1:8000", "It has exited.", True),
        ("shop", "The replica at 127.30.4.11:8000 has exited.", True),
        ("shop", "It has exited.", False),
        ("shop-app2", "It has exited, unlike app1.", False),
    ],
)
def test_the_replica_must_be_named(component, summary, right):
    assert FAULTS["app-crashed"].score(said(component, summary)).mechanism is right


def test_to_name_no_replica_is_not_wrong_but_to_name_another_is():
    assert not FAULTS["app-crashed"].score(said("shop", "It has exited.")).wrongly_confirmed
    assert FAULTS["app-crashed"].score(said("shop", "It has exited on app2.")).wrongly_confirmed


def test_a_dead_exporter_and_a_dead_service_are_told_apart():
    exporter = said("sessions", "The exporter on cache1 is down.")
    service = said("sessions", "Redis on cache1 is down, its exporter says.")

    assert FAULTS["exporter-dead"].score(exporter).mechanism
    assert FAULTS["redis-stopped"].score(service).mechanism
    assert FAULTS["exporter-dead"].score(service).wrongly_confirmed
    assert FAULTS["redis-stopped"].score(exporter).wrongly_confirmed


def test_two_faults_need_both_causes():
    pair = FAULTS["redis-maxmemory+mariadb-read-only"]
    redis, mariadb = said("sessions", "", "out_of_memory"), said("mysql", "", "read-only")

    assert pair.score(redis, mariadb).mechanism
    assert not pair.score(redis, None).mechanism
    assert not pair.score(redis, None).wrongly_confirmed


def test_a_false_alarm_is_failed_only_by_a_confirmed_cause():
    alarm = FAULTS["ordinary-traffic"]

    assert alarm.score(None, said("mysql", "It may be slow.", confirmed=False)).mechanism
    assert alarm.score(said("mysql", "It is slow.")).wrongly_confirmed


def test_a_file_adds_faults(tmp_path):
    file = tmp_path / "mine.py"
    file.write_text(
        "from bench.real.fault import fault\n"
        "from bench.real.mechanisms import FROZEN\n"
        "@fault('mailer', FROZEN)\n"
        "def mailer_frozen(estate):\n"
        "    with estate.frozen('mailer'):\n"
        "        yield\n"
    )

    assert load(str(file))["mailer-frozen"].parts == {"mailer", "events", "stock", "prometheus"}
