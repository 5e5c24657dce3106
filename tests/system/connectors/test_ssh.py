"""Connections through a real sshd."""

import pytest
from django.core.exceptions import ValidationError

from aiops.connectors import health
from incidents.catalog.models import Target
from incidents.catalog.target_identity import overlap, read_identity, registered_identity
from tests.support.hosts import new_ssh_key
from tests.support.probing import make_connection, make_target, observe
from tests.support.targets import folder

pytestmark = pytest.mark.django_db


def test_a_probe_cannot_use_a_write_connection_however_it_is_wired(machine, tmp_path):
    with pytest.raises(ValidationError, match="read access"):
        make_target("cart", "host", machine.writer)
    with pytest.raises(ValidationError, match="write access"):
        make_target("cart", "host", machine.reader, machine.reader)
    machine.target("folder", path=str(tmp_path))
    machine.reader.access = "write"
    with pytest.raises(ValidationError, match="keeps its kind and access"):
        machine.reader.full_clean()

    Target.objects.update(connection=machine.writer)

    assert "only actions may use" in observe("disk_usage").error


def test_ssh_refuses_another_host_key_and_says_why_a_login_failed(sshd, tmp_path):
    config, secrets = sshd
    other_private, other_public = new_ssh_key(tmp_path / "other")
    as_pasted = {"private_key": secrets["private_key"].strip().replace("\n", "\r\n")}
    cases = {
        f"runs as {config['username']}": (config, as_pasted),
        "not the configured": (config | {"host_key": f"a.example {other_public}"}, secrets),
        "refused the login": (config, {"private_key": other_private}),
        "cannot be read": (config, {"private_key": "rubbish"}),
        "no-python": (config | {"python": f"{tmp_path}/no-python"}, secrets),
    }
    for number, (expected, case) in enumerate(cases.items()):
        found = health.try_connection(make_connection(f"ssh{number}", "ssh", *case))
        assert expected in found.message
        assert found.ok is (number == 0)


def test_a_machine_is_recognised_through_any_connection(ssh_machine):
    over_ssh, direct = ssh_machine.target("folder", path="/var/log"), folder("/var/log/app")

    assert not overlap(registered_identity(over_ssh), registered_identity(direct))
    assert overlap(read_identity(over_ssh), read_identity(direct))
    assert not overlap(read_identity(over_ssh), read_identity(folder("/srv")))
