import base64

import pytest
from django.core.exceptions import ValidationError
from hypothesis import given
from hypothesis import strategies as st

from aiops.core.errors import RefusedError
from remediation.scripts.models import Command

PARAMETERS = {"unit": {"type": "word"}, "size": {"type": "integer", "min": 1, "max": 50}}
TEMPLATE = ["/opt/bin/resize", "--size={size}", "{unit}"]


def command(argv=TEMPLATE, **fields):
    made = Command(name="script", argv=argv, **{"parameters": PARAMETERS} | fields)
    made.clean()
    return made


@pytest.mark.parametrize(
    "line",
    [
        "/usr/bin/systemctl reload nginx",
        "/usr/bin/sudo -n /usr/sbin/logrotate -f /etc/logrotate.conf",
        "/usr/bin/kubectl label node {unit} pool=spare",
        "/usr/bin/python3.11 /opt/site/flush.py --size {size}",
        "/usr/bin/python3 -m site_tools.flush {unit}",
        "/opt/site/rotate.sh {unit}",
        "/opt/site/deploy --commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
        '/usr/bin/curl -d {"size":{size}} http://cache.example/resize',
    ],
)
def test_everyday_commands_are_accepted(line):
    assert len(command(line.split()).filled({"unit": "a", "size": 2})["argv"]) == len(line.split())


@pytest.mark.parametrize("field", ["argv", "undo_argv", "status_argv"])
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("/bin/sh -c true", "is a shell"),
        ("/usr/bin/BASH /opt/x", "is a shell"),
        ("/usr/bin/docker exec app sh", "is a shell"),
        ("/usr/bin/docker run --entrypoint=/bin/dash app", "is a shell"),
        ("/usr/bin/env true", "runs other commands"),
        ("/usr/bin/sudo -s /opt/x", "runs other commands"),
        ("/usr/bin/sudo -n /usr/bin/xargs", "runs other commands"),
        ("/usr/bin/python3 -c pass", "inline code"),
        ("/usr/bin/perl -e 1", "inline code"),
        ("/usr/bin/docker exec app python3 -c pass", "inline code"),
        ("/opt/x $(id)", "subshell"),
        ("/opt/x `id`", "subshell"),
        ("/opt/x | /opt/y", "pipe"),
        ("/opt/x && /opt/y", "chain"),
        ("/opt/x a;b", "chain"),
        ("/opt/x > /tmp/y", "redirection"),
        ("/usr/bin/base64 -d /tmp/x", "encoded"),
        (r"/opt/x \x69\x64", "encoded"),
        (f"/opt/x {base64.b64encode(b'echo hello world').decode()}", "encoded"),
        (f"/opt/x {b'echo hello'.hex()}", "encoded"),
        ("/usr/bin/find /tmp -exec /opt/y", "runs another command"),
        ("/opt/x --{unit}", "option's name"),
        ("/opt/bin/{unit}", "choose what runs"),
        ("/usr/bin/python3 -m {unit}", "choose what runs"),
        ("/opt/x {typo}", "not one of the parameters"),
        ("resize", "absolute path"),
    ],
)
def test_a_template_is_refused_when_saved(field, line, cause):
    with pytest.raises(ValidationError) as refusal:
        command(**{field: line.split()})
    assert cause in refusal.value.message_dict[field][0]


@pytest.mark.parametrize("argv", ["/opt/x --all", [["/opt/x"]], ["/opt/x", 5]])
def test_a_command_is_a_list_of_strings(argv):
    with pytest.raises(ValidationError, match="list of strings"):
        command(argv)


@pytest.mark.parametrize(
    "unit",
    [
        "-rf",
        "--help",
        "@file",
        "a b",
        "a\n",
        "../x",
        "$(id)",
        "a|b",
        "bash",
        "",
        "ZWNobyBoZWxsbyB3",
    ],
)
def test_a_value_is_refused_when_filled(unit):
    with pytest.raises(RefusedError):
        command().filled({"unit": unit, "size": 1})


@pytest.mark.parametrize("size", [0, 51, -1, "1e1", "５", "1 ", True])
def test_a_number_stays_within_its_bounds(size):
    with pytest.raises(RefusedError, match="from 1 to 50"):
        command().filled({"unit": "a", "size": size})


def test_a_template_that_bypassed_validation_is_refused_when_filled():
    with pytest.raises(RefusedError, match="is a shell"):
        Command(argv=["/bin/sh", "-c", "true"]).filled({})


def test_danger_cannot_be_declared_lower_than_it_is():
    with pytest.raises(ValidationError, match="at least high"):
        command(["/bin/rm", "/var/cache/{unit}"], danger="medium")
    with pytest.raises(RefusedError, match="at least high"):
        command(["/usr/bin/redis-cli", "{unit}"]).filled({"unit": "FLUSHALL", "size": 1})
    with pytest.raises(ValidationError, match="may only read"):
        command(status_argv=["/bin/rm", "/tmp/x"], danger="high")


@given(st.text() | st.text("ab1-=.$;| /\n{}", max_size=6))
def test_any_value_is_refused_or_becomes_exactly_one_plain_argument(unit):
    try:
        argv = command().filled({"unit": unit, "size": 7})["argv"]
    except RefusedError:
        return
    assert argv == ["/opt/bin/resize", "--size=7", unit]
    assert not unit.startswith("-")
    assert not set(unit) & set("$;|&<>`'\" /\n")


@given(st.text(max_size=20), st.sampled_from([*";|&`<>\n\0", "$("]), st.text(max_size=20))
def test_shell_syntax_is_refused_wherever_it_stands(before, syntax, after):
    with pytest.raises(ValidationError):
        command(["/opt/x", before + syntax + after])
