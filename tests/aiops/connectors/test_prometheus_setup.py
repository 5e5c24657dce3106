import pytest
from hypothesis import given
from hypothesis import strategies as st

from aiops.connectors.prometheus_setup import Relabelling, Setup
from aiops.connectors.recognition import without_login

LABELS = {"alertname": "Down", "instance": "db1:9187", "dc": "eu1"}


@pytest.mark.parametrize(
    ("step", "sent"),
    [
        ({"action": "labeldrop", "regex": "d."}, {"alertname": "Down", "instance": "db1:9187"}),
        ({"action": "labelkeep", "regex": "alertname|d"}, {"alertname": "Down"}),
        ({"action": "drop", "source_labels": ["alertname", "dc"], "regex": "Down;eu.*"}, None),
        ({"action": "drop", "source_labels": ["dc"], "regex": "eu"}, LABELS),
        ({"action": "keep", "source_labels": ["team"], "regex": ".+"}, None),
        (
            {"source_labels": ["dc"], "regex": r"(.+)\d+", "target_label": "dc"},
            LABELS | {"dc": "eu"},
        ),
        (
            {"source_labels": ["instance"], "regex": "(?P<h>.+):.*"}
            | {"target_label": "host", "replacement": "${h}.$1$2"},
            LABELS | {"host": "db1.db1"},
        ),
        ({"target_label": "dc", "replacement": ""}, {"alertname": "Down", "instance": "db1:9187"}),
    ],
)
def test_an_alert_is_relabelled_as_prometheus_does_it(step, sent):
    setup = Setup({"dc": "eu1", "instance": "its own outranks this"}, [Relabelling(**step)])

    assert setup.as_sent({"alertname": "Down", "instance": "db1:9187"}) == sent


@given(st.sampled_from(["", "https://"]), st.text())
def test_no_part_of_a_password_stays_in_an_address(scheme, password):
    assert without_login(f"{scheme}ada:-{password}@metrics:9090/x") == f"{scheme}metrics:9090/x"
