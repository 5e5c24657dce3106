"""Where a request stops: name, Service, port, endpoints, policy, and the server behind them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aiops.integrations.kubernetes.diagnosis.addresses import addresses_in
from incidents.catalog.resource import Resource
from incidents.investigation.look import run
from incidents.investigation.look.explanation import explain
from incidents.investigation.look.question import Alarm
from tests.support.cluster_objects import NOW, Shop, crashing, waiting

CALLS_CART = {"CART_ADDR": "cart:8080"}
REFUSED = "ERROR dial tcp cart:8080: connect: connection refused"
PROBED = {"readinessProbe": {"tcpSocket": {"port": 8080}}}


@pytest.fixture
def shop():
    return Shop()


@pytest.mark.parametrize(
    ("service", "said"),
    [
        ({"targetPort": 8081}, "Service cart sends to port 8081, but its pods listen on 8080"),
        ({"targetPort": "web"}, "sends to the port named web, which its pods do not have"),
        ({"protocol": "UDP"}, "forwards UDP to port 8080, where its pods serve TCP"),
        (
            {"selector": {"app": "crat"}},
            "selects app=crat, but the pods of Deployment shop/cart have app=cart",
        ),
    ],
)
def test_a_wrong_service_is_blamed_and_its_caller_is_not(shop, service, said):
    shop.app("cart", service=service, **PROBED)
    shop.logs(shop.app("front", crashing(), env=CALLS_CART), REFUSED)

    assert shop.cause().component == "cart" and shop.cause().confirmed
    assert said in shop.cause().summary
    assert "shop/front has 0 of its 1 pods ready" in shop.cause().breaks[0]


def test_a_port_that_is_not_declared_but_answers_is_no_fault(shop):
    shop.logs(shop.app("cart", service={"targetPort": 9090}), "admin server listening on :9090")

    assert shop.causes() == []


@pytest.mark.parametrize(
    ("address", "said"),
    [
        (
            "cart:8081",
            "CART_ADDR of Deployment shop/front is cart:8081, but Service cart offers port 8080",
        ),
        (
            "https://ada:sesame@cart-v2.shop.svc.cluster.local:8080/x",
            "no such Service; there is cart",
        ),
    ],
)
def test_a_wrong_address_is_its_callers_fault(shop, address, said):
    shop.app("cart")
    shop.app("checkout", env=CALLS_CART)
    shop.app("front", env={"CART_ADDR": address})

    assert shop.cause().component == "front" and shop.cause().confirmed
    assert said in shop.cause().summary and "sesame" not in repr(shop.cause())


@given(st.text(), st.text(alphabet="abcXYZ019-_.!$,; /@", min_size=1))
def test_no_value_breaks_the_reading_of_addresses_or_leaves_its_password(value, password):
    env = [
        {"name": "A_URL", "value": value},
        {"name": "B_URL", "value": f"amqp://u:{password}@mq:1/v"},
    ]

    found = addresses_in({"spec": {"containers": [{"env": env}]}})

    assert [str(it) for it in found if it.variable == "B_URL"] == ["mq:1"]


def test_a_service_that_a_full_quota_has_refused_blames_the_namespace(shop):
    shop.app("cart", service=False)
    shop.app("front", env=CALLS_CART)
    missing = shop.cause()
    shop.add(
        "ResourceQuota",
        "team",
        spec={"hard": {"services": "1"}},
        status={"used": {"services": "1"}},
    )

    assert (missing.component, missing.failure_mode) == ("cart", "service missing")
    assert shop.cause().component == "shop"
    assert "1 of its 1 services, and leaves no room for Service cart" in shop.cause().summary


def test_a_deployment_at_zero_is_a_fault_only_if_it_is_called_or_newly_so(shop):
    shop.recorded.objects.remove(shop.app("cart", age=9e6))
    shop.find("Deployment", "cart")["spec"]["replicas"] = 0
    parked = shop.causes()
    shop.app("front", env=CALLS_CART)

    assert parked == [] and shop.cause().failure_mode == "scaled to zero"


def test_pods_that_do_not_ask_the_clusters_dns(shop):
    shop.app("cart")
    own = {"dnsPolicy": "None", "dnsConfig": {"nameservers": ["192.0.2.1"]}}
    pod = shop.app("front", env=CALLS_CART, spec=own)
    suspected = shop.cause()
    shop.logs(pod, "ERROR dial tcp: lookup cart on 192.0.2.1:53: no such host", times=5)

    assert (suspected.failure_mode, suspected.confirmed) == ("wrong DNS policy", False)
    assert shop.cause().confirmed and "but 192.0.2.1" in shop.cause().summary


def test_names_that_fail_while_the_clusters_dns_is_down_blame_that(shop):
    pod = shop.app(
        "coredns",
        waiting("CreateContainerConfigError", 'configmap "coredns" not found'),
        namespace="kube-system",
        service=False,
    )
    pod["metadata"]["labels"]["k8s-app"] = "kube-dns"
    shop.logs(
        shop.app("front", crashing()), "socket.gaierror: Temporary failure in name resolution"
    )

    assert shop.cause().component == "coredns"


@pytest.mark.parametrize(
    ("rule", "blocked"),
    [
        ({"from": [{"podSelector": {"matchLabels": {"app": "front"}}}]}, False),
        ({"from": [{"namespaceSelector": {}}], "ports": [{"port": 8000, "endPort": 9000}]}, False),
        ({"from": [{"podSelector": {"matchLabels": {"app": "admin"}}}]}, True),
        ({"ports": [{"port": 9090}]}, True),
    ],
)
def test_a_policy_is_confirmed_only_by_a_caller_that_fails(shop, rule, blocked):
    shop.app("cart")
    pod = shop.app("front", env=CALLS_CART)
    spec = {"podSelector": {"matchLabels": {"app": "cart"}}, "policyTypes": ["Ingress"]}
    shop.add("NetworkPolicy", "cart-in", spec=spec | {"ingress": [rule]})
    silent = [it.confirmed for it in shop.causes()]
    shop.logs(pod, "ERROR dial tcp cart:8080: i/o timeout", times=5)

    assert silent == [False] * blocked
    assert ("cart-in" in shop.cause().summary) == shop.cause().confirmed == blocked


def test_an_ingress_that_names_no_port_of_its_service(shop):
    shop.app("cart")
    backend = {"service": {"name": "cart", "port": {"number": 80}}}
    shop.add("Ingress", "web", spec={"rules": [{"http": {"paths": [{"backend": backend}]}}]})

    assert (
        "Ingress shop/web sends to port 80 of Service cart, which offers 8080"
        in shop.cause().summary
    )


@pytest.mark.parametrize(
    ("line", "refused", "component", "failure_mode"),
    [
        (
            "SQLNonTransientConnectionException: Too many connections",
            2,
            "db",
            "connections exhausted",
        ),
        (
            "SQLException: Access denied for user 'a'@'10.1.0.4' (using password: YES)",
            1,
            "app-0",
            "wrong credentials",
        ),
        (
            "SQLException: Access denied for user 'a'@'10.1.0.4' (using password: YES)",
            2,
            "db",
            "authentication fails",
        ),
        (
            "com.mysql.cj.jdbc.exceptions.CommunicationsException: Communications link failure",
            1,
            "app-0",
            "cannot reach a dependency",
        ),
    ],
)
def test_a_clients_error_blames_the_server_or_the_client(
    shop, line, refused, component, failure_mode
):
    shop.app("db", image="mariadb:11", port=3306)
    for number in range(refused):
        shop.logs(shop.app(f"app-{number}", crashing()), line)

    assert (shop.cause().component, shop.cause().failure_mode) == (component, failure_mode)


def test_log_lines_alone_give_a_likely_cause_and_only_while_they_go_on(shop):
    shop.app("db", image="mysql:8", port=3306)
    pod = shop.app("cart")
    shop.logs(pod, "ERROR The MySQL server is running with the --read-only option", times=5, at=400)
    current = shop.cause()
    shop.logs(pod, "order stored")

    assert (current.component, current.failure_mode, current.confirmed) == (
        "db",
        "read-only",
        False,
    )
    assert shop.causes() == []


def test_the_look_follows_an_alert_to_its_cause_past_other_faults(shop):
    missing = waiting("CreateContainerConfigError", 'secret "db" not found')
    shop.app("cart", missing)
    shop.app("mailer", missing)
    shop.logs(shop.app("front", crashing(), env=CALLS_CART), REFUSED)
    shop.app("other", crashing(), namespace="elsewhere")
    labels = {"namespace": "shop", "pod": "front-1-x", "job": "kube-state-metrics"}
    alarm = Alarm("KubePodCrashLooping", Resource(namespace="shop", service="front"), NOW, labels)

    found = explain(run.look(shop.question(alarm)))

    assert (found.cause.component, found.confirmed) == ("cart", True)
    assert {it.component for it in found.others} == {"mailer"}


def test_an_alert_on_a_well_workload_is_not_blamed_on_its_neighbour(shop):
    shop.app("front")
    shop.app("mailer", waiting("CreateContainerConfigError", 'secret "db" not found'))

    found = explain(run.look(shop.question(Alarm("HighErrorRate", Resource(service="front"), NOW))))

    assert not found.confirmed
