"""A real program under a real supervisor, whose settings are kept and then changed."""

import json
import os
import sys
from xmlrpc.client import ServerProxy

import pytest
from supervisor.xmlrpc import SupervisorTransport

from aiops.core.roles import Role
from aiops.integrations.hosts.state import read_process
from incidents.catalog import first_copies
from incidents.catalog.models import Target
from incidents.investigation import kept_settings
from incidents.investigation.models import KeptSettings
from tests.support.hosts import supervising
from tests.support.jobs import run_jobs
from tests.support.people import make_user
from tests.support.servers import wait_until
from tests.support.sites import apply

SECRETS = "plum-Orchard7", "Tangerine99x", "kumquat4Ever"
START = 'exec {python} -c "import time; time.sleep(600)" {folder}/shop.json {options}'


class Shop:
    def __init__(self, folder, supervisor):
        self.folder, self.supervisor = folder, supervisor

    def start(self, script):
        self.supervisor.stopAllProcesses()
        (self.folder / "run").write_text(script)
        self.supervisor.startProcess("shop")

    def start_with(self, options, pool=9):
        start = START.format(python=sys.executable, folder=self.folder, options=options)
        self.start(f"export POOL={pool} DB={SECRETS[0]}\n{start}")
        wait_until(lambda: "python" in str(read_process(Target.objects.get()).programs), "exec")


@pytest.fixture
def shop(estate, socket_folder):
    (socket_folder / "shop.json").write_text(json.dumps({"db": SECRETS[1], "timeout": 30}))
    (socket_folder / "site.conf").write_text("root /srv/shop;\n")
    for name in "shop.json", "site.conf":
        os.utime(socket_folder / name, (1, 1))
    program = f"[program:shop]\ncommand=sh {socket_folder}/run\nstartsecs=0\nautostart=false\n"
    program += "stopasgroup=true\n"
    with supervising(socket_folder, program) as socket:
        transport = SupervisorTransport(None, None, f"unix://{socket}")
        config = {"manager": "supervisor", "name": "shop", "socket": socket}
        config["config_files"] = [f"{socket_folder}/*.conf"]
        target = {"name": "shop", "kind": "process", "service": "shop", "connection": "here"}
        apply(json.dumps({"targets": [target | {"config": config}]}))
        found = Shop(socket_folder, ServerProxy("http://127.0.0.1", transport).supervisor)
        found.start_with(f"-p {SECRETS[2]}")
        run_jobs(first_copies.KEEP_NEW)
        yield found
        transport.close()


def summary(estate):
    return estate.alert("HighErrorRate", "shop").looks.latest("pk").account["summary"]


def test_a_line_of_a_listed_file_is_quoted_and_no_secret_is_kept(estate, shop):
    (shop.folder / "more.conf").write_text("return 503 closed;\n")

    assert "more.conf of shop was changed" in (said := summary(estate))
    assert "“return 503 closed;” is new" in said
    kept = json.dumps(KeptSettings.objects.get().copies)
    assert "POOL=9" in kept and not any(secret in kept for secret in SECRETS)


def test_a_file_that_its_command_line_names_needs_no_listing(estate, shop):
    (shop.folder / "shop.json").write_text(json.dumps({"db": SECRETS[1], "timeout": 0.01}))

    assert 'it has “"timeout": 0.01}” for “"timeout": 30}”' in summary(estate)


def test_a_restart_with_another_environment_says_how_it_differs(estate, shop):
    shop.start_with(f"-p {SECRETS[2]}", pool=1)

    assert "The environment of shop was changed" in (said := summary(estate))
    assert "it has “POOL=1” for “POOL=9”" in said


def test_a_target_is_read_every_ten_minutes_and_copied_only_if_it_changed(shop, timeline):
    def after(minutes):
        timeline.jump(minutes=minutes)
        kept_settings.keep_due()
        return len(kept_settings.copies_of(["shop"])["shop"])

    assert after(11) == 1
    (shop.folder / "site.conf").write_text("root /srv/other;\n")
    assert (after(9), after(2)) == (1, 2)


def test_a_target_that_is_saved_in_the_admin_is_read_at_once(shop, client):
    target = Target.objects.get()
    client.force_login(make_user("admin", Role.ADMIN))
    form = {"name": "twin", "kind": "process", "environment": "production", "service": "twin"}
    form |= {"connection": target.connection_id, "config": json.dumps(target.config)}

    client.post("/admin/catalog/target/add/", form)
    run_jobs(first_copies.KEEP_NEW)

    assert len(kept_settings.copies_of(["twin"])["twin"]) == 1


def test_copies_are_of_one_program_however_its_target_is_edited(shop):
    def copies_with(**config):
        Target.objects.update(config=Target.objects.get().config | config)
        return len(kept_settings.copies_of(["shop"])["shop"])

    assert (copies_with(log_files=["/srv/shop.log"]), copies_with(name="cart")) == (1, 0)


def test_copies_in_another_form_are_replaced(shop, timeline):
    KeptSettings.objects.update(copies=[{"parts": {"limits": {"lines": ["a 1"]}}}])
    assert kept_settings.copies_of(["shop"]) == {"shop": []}

    timeline.jump(minutes=11)
    kept_settings.keep_due()

    assert len(kept_settings.copies_of(["shop"])["shop"]) == 1


def test_a_process_that_writes_to_a_pipe_which_nobody_reads_is_said_to(estate, shop):
    shop.start("yes | sleep 600")
    target = Target.objects.get()
    wait_until(
        lambda: any(
            it.figure == "waits_on_pipe" and it.value for it in read_process(target).figures
        ),
        "the pipe to fill",
    )

    assert "blocked writing to a pipe" in summary(estate)
