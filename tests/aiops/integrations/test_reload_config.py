import pytest
from django.core.exceptions import ValidationError

from tests.support.probing import observe


def test_a_test_that_cannot_run_is_no_verdict(local_machine):
    local_machine.target("process", manager="systemd", name="web", config_test=["nginx", "-t"])

    assert "Cannot start nginx" in observe("config_test").error


@pytest.mark.parametrize(
    ("argv", "cause"),
    [
        (["sh", "-c", "nginx -t"], "is a shell"),
        (["nginx", "-t", "&&", "true"], "a chain of commands"),
        (["sudo", "-n", "pkill", "-HUP", "nginx"], "must change nothing"),
        ([], "at least 1"),
    ],
)
def test_a_test_is_one_plain_program(local_machine, argv, cause):
    with pytest.raises(ValidationError, match=cause):
        local_machine.target("process", manager="systemd", name="web", config_test=argv)
    local_machine.target(
        "process", manager="systemd", name="web", config_test=["sudo", "-n", "nginx", "-t"]
    )
