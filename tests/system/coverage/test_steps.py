"""From a connected Prometheus to accounts, hosts and owners, on real servers."""

import json

import pytest

from aiops.audit.models import AuditEntry
from aiops.connectors.models import Connection
from aiops.core import clock
from aiops.core.roles import Role
from incidents.catalog.models import Change, Dependency, Host, Service, Target, Team
from incidents.coverage import hosts, looks
from tests.support.console import ApiClient, logged_in
from tests.support.exporters import full
from tests.support.hosts import Machine, new_ssh_key
from tests.support.jobs import run_jobs
from tests.support.people import make_user
from tests.support.probing import discovered
from tests.support.prometheus import query
from tests.support.servers import wait_until
from tests.support.sites import aiops

pytestmark = [pytest.mark.xdist_group("coverage"), pytest.mark.django_db]

PASSWORD = "n0t-for-pages"
SYSTEMCTL = """
if "list-units" in sys.argv:
    print("cron.service loaded failed failed Regular jobs")
    print("dbus.service loaded active running D-Bus")
else:
    print("LoadState=loaded\\nActiveState=failed\\nMainPID=0\\nInactiveExitTimestampMonotonic=1")
"""


@pytest.fixture
def admin(scraped_site):
    aiops("connect", scraped_site.url)
    return ApiClient()


def sessions():
    return Service.objects.get(name="sessions")


def steps(admin, service="sessions"):
    rows = admin.get("/api/v1/coverage").json()["services"]
    return next(
        [it["kind"] for it in row["steps"]] for row in rows if row["service"]["name"] == service
    )


def login(sshd, supervised, **changed):
    config, secrets = sshd
    return {
        "hosts": ["kv3 127.0.0.1"],
        "host_keys": f"# comment\n[127.0.0.1]:{config['port']} {config['host_key']}",
        "username": config["username"],
        "port": config["port"],
        "config": {"python": config["python"]},
        "managers": [f"supervisor:{supervised.socket}"],
        **secrets,
    } | changed


def test_the_line_on_the_page_makes_an_account_that_the_form_tests_and_saves(admin, scraped_site):
    console = logged_in(make_user("root", Role.ADMIN))
    address = f"/services/{sessions().pk}/account/?host=kv3"
    page = console.get(address)
    assert page.context["form"].initial == {"config-host": "kv3", "config-username": "aiops_read"}
    assert "Give a read account on kv3 to see its memory" in console.get("/services/").text
    scraped_site.redis.client.execute_command(
        *page.context["form"].grant.replace("...", PASSWORD).split()
    )
    typed = {
        "config-host": "127.0.0.1",
        "config-port": scraped_site.redis.port,
        "config-tls": "none",
    }
    typed |= {"config-username": "aiops_read", "secret-password": PASSWORD}

    wrong = console.post(address, typed | {"secret-password": "mistyped-secret"})
    tested = console.post(address, typed | {"only_test": "1"}, headers={"HX-Request": "true"})
    assert (wrong.status_code, "mistyped-secret" in wrong.text) == (400, False)
    assert "It works" in tested.text
    assert not Connection.objects.filter(kind="redis").exists()

    assert console.post(address, typed).status_code == 302
    assert "already" in console.post(address, typed).text
    target = sessions().targets.get()
    assert (target.host, target.write_connection) == ("kv3", None)
    assert target.connection.secrets() == {"password": PASSWORD}
    assert steps(admin) == ["connect_hosts", "owner_label", "write_account"]
    made = AuditEntry.objects.filter(event="created", actor="root")
    assert {it.object_type for it in made} == {"connectors.connection", "catalog.target"}
    assert PASSWORD not in json.dumps(list(AuditEntry.objects.values()), default=str)

    line = console.get(f"{address}&write=1").context["form"].grant
    scraped_site.redis.client.execute_command(*line.replace("...", PASSWORD).split())
    body = {"host": "kv3", "write": True, "secrets": {"password": PASSWORD}}
    assert (
        admin.post(f"/api/v1/coverage/services/{sessions().pk}/accounts", body).status_code == 200
    )
    # With no ceiling, the action would refuse.
    assert admin.get(f"/api/v1/services/{sessions().pk}").json()["coverage"]["fixes"] == []
    assert steps(admin)[-1] == "target_settings"
    assert "Finish the settings" in console.get(f"/services/{sessions().pk}/").text
    sessions().targets.update(config={"maxmemory_ceiling": "1GiB"})
    detail = admin.get(f"/api/v1/services/{sessions().pk}").json()
    assert detail["coverage"]["fixes"] == ["raise_redis_limit"]


def test_no_password_goes_to_a_discovered_address_that_nobody_named(admin, scraped_site):
    Host.objects.filter(name="kv3").update(addresses=["127.0.0.1"])
    body = {"host": "kv3", "config": {"port": scraped_site.redis.port}, "only_test": True}

    refused = admin.post(f"/api/v1/coverage/services/{sessions().pk}/accounts", body)

    assert (refused.status_code, "127.0.0.1 was only discovered" in refused.text) == (400, True)


def test_what_runs_on_a_host_is_only_suggested_until_it_is_accepted(
    admin, sshd, supervised, tmp_path
):
    Machine(None, None, tmp_path).install("systemctl", SYSTEMCTL)
    body = login(sshd, supervised)
    body["config"]["search_path"] = str(tmp_path)
    body["managers"] += ["systemd", f"docker:{tmp_path}/absent.sock"]
    assert admin.post("/api/v1/coverage/hosts", body).status_code == 202
    run_jobs(hosts.SEARCH)

    rows = {it["program"]: it for it in admin.get("/api/v1/coverage/suggestions").json()["results"]}
    assert {name: (it["service"], it["ports"], it["recommended"]) for name, it in rows.items()} == {
        "kv": ("sessions", [supervised.port], True),
        "batch": ("batch", [], False),
        "cron.service": ("cron", [], False),
    }
    assert rows["batch"]["config"]["log_files"] == [f"{supervised.folder}/batch.log"]
    assert admin.get("/api/v1/coverage/hosts").json()["results"][0]["problems"] == []
    assert list(Target.objects.values_list("kind", flat=True)) == ["host"]
    assert steps(admin)[0] == "accept_suggestions"

    ids = {"ids": [rows["kv"]["id"], rows["batch"]["id"]]}
    assert admin.post("/api/v1/coverage/suggestions", ids).json()["targets"] == [
        "batch-kv3",
        "kv-kv3",
    ]
    assert admin.post("/api/v1/coverage/suggestions", ids).json()["targets"] == []
    assert admin.post("/api/v1/coverage/hosts", body).status_code == 202
    run_jobs(hosts.SEARCH)
    left = admin.get("/api/v1/coverage/suggestions").json()["results"]
    assert [it["id"] for it in left] == [rows["cron.service"]["id"]]
    assert Connection.objects.filter(kind="ssh").count() == 1
    assert not Target.objects.exclude(write_connection=None).exists()
    detail = admin.get(f"/api/v1/services/{sessions().pk}").json()
    assert detail["coverage"]["could_fix"] == ["restart_service"]

    # The account's form now has the address and the port that were found, and needs only TLS.
    account = {"host": "kv3", "config": {"tls": "none", "username": ""}}
    admin.post(f"/api/v1/coverage/services/{sessions().pk}/accounts", account)
    assert Connection.objects.get(kind="redis").config["port"] == supervised.port


def test_accepting_both_ends_adds_the_call_that_a_configuration_names(
    admin, sshd, supervised, monkeypatch
):
    # The tests' servers listen on the ports that Linux gives to clients.
    monkeypatch.setattr(hosts, "_CLIENTS_PORTS", 65536)
    admin.post("/api/v1/coverage/hosts", login(sshd, supervised))
    run_jobs(hosts.SEARCH)
    rows = admin.get("/api/v1/coverage/suggestions").json()["results"]
    assert next(it for it in rows if it["program"] == "batch")["calls"] == [
        f"kv3:{supervised.port}"
    ]

    admin.post("/api/v1/coverage/suggestions", {"ids": [it["id"] for it in rows]})

    assert [str(it) for it in Dependency.objects.filter(shown_by="host")] == ["batch → sessions"]


def test_a_host_needs_its_own_key_and_says_why_its_search_failed(admin, sshd, supervised, tmp_path):
    missing = admin.post("/api/v1/coverage/hosts", login(sshd, supervised, host_keys=""))
    assert (missing.status_code, "No host key" in missing.text) == (400, True)
    assert not Target.objects.exists()

    other = f"127.0.0.1 {new_ssh_key(tmp_path / 'other')[1]}"
    admin.post("/api/v1/coverage/hosts", login(sshd, supervised, host_keys=other))
    run_jobs(hosts.SEARCH)
    (search,) = admin.get("/api/v1/coverage/hosts").json()["results"]
    assert "not the configured" in search["problems"][0]


def test_owners_come_from_the_picked_label_and_never_replace_a_persons(admin):
    Team.objects.create(name="web")
    Service.objects.filter(name="reports").update(team=Team.objects.create(name="finance"))
    assert "data, Web" in logged_in(make_user("root", Role.ADMIN)).get(
        "/services/owners/"
    ).text.replace("Web, data", "data, Web")

    def owners(label):
        admin.post("/api/v1/coverage/owner-label", {"owner_label": label})
        assert discovered()
        return dict(Service.objects.exclude(team=None).values_list("name", "team__name"))

    assert owners("squad") == {"sessions": "data", "shop": "web", "reports": "finance"}
    assert owners("") == {"reports": "finance"}


def test_look_now_finds_a_real_fault_and_keeps_its_details_to_its_team(admin, scraped_site):
    shop, team = Service.objects.get(name="shop"), Team.objects.create(name="web")
    Service.objects.filter(pk=shop.pk).update(team=team)
    Dependency.objects.create(caller=shop, callee=sessions())
    theirs = ApiClient(user=make_user("ada", teams=[team]))
    path = f"/api/v1/services/{sessions().pk}"

    with full(scraped_site.redis.client):
        wait_until(
            lambda: query(scraped_site.url, "redis_memory_max_bytes == 1"), "the limit's scrape"
        )
        assert admin.post(f"{path}/look").status_code == 202
        assert admin.get(path).json()["look"]["finished_at"] is None
        run_jobs(looks.LOOK)

    (cause,) = admin.get(path).json()["look"]["causes"]
    assert (cause["component"], cause["failure_mode"]) == ("sessions", "memory limit reached")
    assert AuditEntry.objects.filter(event="service_look_asked").count() == 1
    assert theirs.get(path).status_code == theirs.post(f"{path}/look").status_code == 404
    assert len(theirs.get("/api/v1/coverage").json()["services"]) == 1

    # As if the look at the shop had come to this cause.
    looks.ServiceLook.objects.update(service=shop)
    detail = theirs.get(f"/api/v1/services/{shop.pk}").json()
    assert detail["dependencies"] == [{"id": None, "name": "sessions", "guessed": False}]
    assert detail["look"]["causes"][0].keys() == {"component", "failure_mode", "confirmed"}


def test_a_services_page_keeps_back_the_changes_of_another_teams_namesake():
    web, data = (Team.objects.create(name=it) for it in ("web", "data"))
    ours = Service.objects.create(name="cart", team=web)
    Service.objects.create(name="cart", namespace="lab", team=data)
    for where in "", "lab":
        Change.objects.create(
            key=f"in {where}",
            at=clock.now(),
            service="cart",
            namespace=where,
            summary=where or "v2",
        )

    detail = ApiClient(user=make_user("ada", teams=[web])).get(f"/api/v1/services/{ours.pk}")

    assert [it["summary"] for it in detail.json()["changes"]] == ["v2"]
