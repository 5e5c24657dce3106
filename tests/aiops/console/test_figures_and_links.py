import pytest
from hypothesis import given
from hypothesis import strategies as st

from aiops.core.units import figure, plain, shown
from incidents.alerts.links import links_of
from incidents.alerts.models import Alert


@pytest.mark.parametrize(
    "url",
    [
        "javascript:alert(1)",
        "//example.com/a",
        "https://",
        "https://wiki.example.com@example.org/",
        "https://example.org\\.wiki.example.com/",
        "https://example.com/a\nb",
        "https://[example.com",
        "https://example.com/" + "a" * 1000,
    ],
)
def test_only_a_plain_web_address_becomes_a_link(url):
    alerts = [Alert(annotations={"runbook_url": it}) for it in (url, "https://example.com/a b")]

    assert links_of(alerts) == {"Runbook": "https://example.com/a%20b"}


def test_figures_have_the_unit_of_their_name():
    assert shown(4.14e8, "resident_bytes") == "414 MB"
    assert shown(0.25, "lag_seconds") == "250 ms"
    assert shown(91.256, "used_percent") == "91.26%"
    assert [shown(value) for value in (4.14e8, 2e-05, 31337, True)] == [
        "414,000,000",
        "0.00002",
        "31337",
        "True",
    ]


@given(st.floats(), st.sampled_from(["a_bytes", "a_seconds", "a_percent", "a"]))
def test_no_figure_has_an_exponent(value, name):
    assert not {"e", "E"} & set(figure(value, name))
    if abs(value) < float("inf"):
        assert float(plain(value).replace(",", "")) == pytest.approx(value, rel=1e-5, abs=1e-11)
