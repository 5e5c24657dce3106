"""A real nginx under a real supervisor."""

from http.client import HTTPConnection

import pytest

from aiops.core.errors import RefusedError
from aiops.local import programs
from remediation.actions.base import NotAppliedError
from tests.support.hosts import supervising
from tests.support.probing import observe, prepared
from tests.support.servers import free_port, listening, wait_until

CONFIG = """
daemon off; user root root; pid nginx.pid; error_log stderr; events {{}}
http {{
    access_log off; client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    server {{ listen 127.0.0.1:{port}; {directive}; }}
}}
"""


class Nginx:
    def __init__(self, folder):
        self.file, self.port, self.socket = folder / "nginx.conf", free_port(), ""
        [program] = programs.install("nginx", ["nginx"]).glob("sbin/nginx")
        self.argv = [str(program), "-e", "stderr", "-p", str(folder), "-c", str(self.file)]
        self.edit("return 200 first")

    def edit(self, directive):
        self.file.write_text(CONFIG.format(port=self.port, directive=directive))

    def answer(self):
        link = HTTPConnection("127.0.0.1", self.port, timeout=10)
        link.request("GET", "/")
        return link.getresponse().read().decode()

    def target(self, machine, **config):
        usual = {"config_test": [*self.argv, "-t"], "reload_signal": "HUP", "name": "nginx"}
        return machine.target("process", manager="supervisor", socket=self.socket, **usual | config)


@pytest.fixture
def nginx(socket_folder):
    (folder := socket_folder / "nginx").mkdir()
    nginx = Nginx(folder)
    sections = (
        f"[program:nginx]\ncommand={' '.join(nginx.argv)}\nstartsecs=0\n"
        "[program:stopped]\ncommand=sleep 600\nautostart=false\n"
    )
    with supervising(socket_folder, sections) as nginx.socket:
        wait_until(lambda: listening(nginx.port), "nginx")
        yield nginx


def test_an_edit_takes_effect_without_a_restart(nginx, local_machine):
    target = nginx.target(local_machine)
    pid = observe("process_status").values["pid"]
    nginx.edit("return 200 second")
    assert observe("config_test").values == {"passes": True, "problem": ""}
    action, attempt = prepared("reload_config", target)
    assert nginx.answer() == "first"

    action.apply(attempt)

    wait_until(lambda: nginx.answer() == "second", "the reload")
    assert observe("process_status").values["pid"] == pid


@pytest.mark.parametrize("name", ["reload_config", "restart_service"])
def test_a_broken_configuration_refuses_with_the_programs_message(nginx, local_machine, name):
    target = nginx.target(local_machine)
    action, attempt = prepared(name, target)
    nginx.edit("retrun 200 second")
    message = r'unknown directive "retrun" in .*nginx.conf:6'

    with pytest.raises(RefusedError, match=message):
        prepared(name, target)
    with pytest.raises(NotAppliedError, match=message):
        action.apply(attempt)

    assert nginx.answer() == "first"
    values = observe("config_test").values
    assert (values["passes"], "retrun" in values["problem"]) == (False, True)


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"config_test": None}, "no config_test"),
        ({"reload_signal": None}, "no reload_signal"),
        ({"name": "stopped"}, "Restart it instead"),
    ],
)
def test_nothing_is_reloaded_on_a_guess(nginx, local_machine, config, cause):
    with pytest.raises(RefusedError, match=cause):
        prepared("reload_config", nginx.target(local_machine, **config))
