import os
import subprocess

import pytest

from aiops.core import clock
from aiops.core.errors import RefusedError
from aiops.integrations.hosts.onhost.configuration import set_up
from bench.real.certificates import Authority
from incidents.investigation.expectations import check_of
from incidents.investigation.protocol import Expectation
from tests.support.probing import observe


@pytest.fixture
def config(local_machine, tmp_path):
    (folder := tmp_path / "etc").mkdir()
    local_machine.target("host", config_files=[f"{folder}/*"])
    (path := folder / "cart.conf").write_text(
        "# Tuned.\nworkers   4\nrequirepass hunter2-of-cart\n"
    )
    return path


def test_settings_are_shown_with_the_time_of_their_change(config):
    changed = clock.now().timestamp() - 180
    os.utime(config, (changed, changed))

    evidence = observe("config_files")

    assert evidence.values["text"] == "workers 4\nrequirepass [redacted]"
    assert evidence.values["minutes_before"] == pytest.approx(3, abs=0.5)


def test_no_secret_can_be_read_guessed_or_linked_to(config, tmp_path):
    (tmp_path / "private").write_text("of another user")
    (config.parent / "link.conf").symlink_to(tmp_path / "private")
    (config.parent / "cart.pem").write_text(pem := Authority().issue("cart", None, 1))

    shown = str(observe("config_files").data)

    assert "it is a link" in shown
    assert not any(text in shown for text in ("hunter2", "another user", *pem.split()[-6:-3]))
    assert observe("config_files", contains="requirepass h").values["text"] == ""


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ('"PAYMENTS_KEY": "k-2291",', '"PAYMENTS_KEY": [redacted]'),
        ("stats auth admin:letmein", "stats auth [redacted]"),
        ("ssl_key = /etc/tls/cart.pem", "ssl_key = /etc/tls/cart.pem"),
        ("proxy_pass http://shop;", "proxy_pass http://shop;"),
    ],
)
def test_a_setting_named_as_a_secret_is_masked_however_plain(config, line, shown):
    config.write_text(line)

    assert observe("config_files").values["text"] == shown


@pytest.mark.parametrize(
    ("field", "op", "value"), [("text", "contains", "workers"), ("minutes_before", "<", 10**5)]
)
def test_a_model_gets_no_check_out_of_a_configuration_that_has_long_been_so(field, op, value):
    with pytest.raises(RefusedError, match="is no check"):
        check_of(
            Expectation(means="It is set.", field=field, op=op, value=value), "config_files", {}
        )


def test_of_a_programs_environment_only_what_each_start_gets_anew_is_left_out():
    settings = {"HAPROXY_MAXCONN": "50", "MAX_FDS": "64"}
    anew = {"LISTEN_FDS": "1", "HAPROXY_PROCESSES": "pid=7", "HAPROXY_STARTUPLOGS_FD": "3"}
    with subprocess.Popen(["/bin/cat"], stdin=-1, stdout=-1, env=settings | anew) as program:
        # Once it answers, it has its own environment.
        os.write(program.stdin.fileno(), b"x")
        program.stdout.read(1)
        found = set_up(program.pid, 0, [])

    assert found["environment"] == ["HAPROXY_MAXCONN=50", "MAX_FDS=64"]
