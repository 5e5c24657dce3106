"""nginx, its certificate, and HAProxy."""

from contextlib import contextmanager

from bench.real.fault import fault
from bench.real.mechanisms import OUT_OF_CONNECTIONS, STOPPED
from bench.real.scoring import Mechanism

NGINX, HAPROXY = "web1/nginx.conf", "lb1/haproxy.cfg"
CERTIFICATE = r"certificate|\bcert\b|\btls\b|\bssl\b"
SITE = r"storefront|shop\.example\.com"


@contextmanager
def _serving(estate, certificate):
    before = (estate.root / "web1/shop.pem").read_text()
    with estate.edited("web1/shop.pem", before, certificate, lambda: estate.reload("nginx")):
        yield


@fault("nginx", STOPPED, alias=SITE)
def nginx_stopped(estate):
    """nginx on web1 is not running."""
    with estate.stopped("nginx"):
        yield


@fault(
    "nginx",
    Mechanism(r"config|directive|syntax|nginx\.conf", never=r"wrong (port|upstream)"),
    alias=SITE,
    prometheus=False,
)
def nginx_broken_configuration(estate):
    """nginx on web1 cannot start: its configuration has an unknown directive."""
    with estate.edited(NGINX, "proxy_read_timeout", "proxy_read_timout"):
        estate.restart("nginx", wait=False)
        yield
    estate.restart("nginx")


@fault("nginx", Mechanism(CERTIFICATE, r"expir|ends|runs out"), alias=SITE, public=True)
def certificate_expiring(estate):
    """The certificate of nginx on web1 expires in two days."""
    with _serving(estate, estate.authority.issue("shop.example.com", estate.ip("web1"), days=2)):
        yield


@fault(
    "nginx",
    Mechanism(CERTIFICATE, r"name|mismatch|not (valid )?for|not match"),
    alias=SITE,
    prometheus=False,
)
def certificate_of_another_site(estate):
    """nginx on web1 serves a certificate for another name."""
    with _serving(estate, estate.authority.issue("blog.example.com")):
        yield


@fault(
    "nginx",
    Mechanism(r"config|wrong|8001", r"port|upstream|address|8001"),
    alias=SITE,
    prometheus=False,
)
def nginx_wrong_upstream(estate):
    """nginx on web1 is configured with a wrong port for shop, 8001."""
    with estate.edited(NGINX, ":8000 ", ":8001 ", lambda: estate.reload("nginx")):
        yield


@fault(
    "nginx",
    Mechanism(r"rate.?limit|limit req|limit\w* requests|throttl"),
    alias=SITE,
    prometheus=False,
)
def nginx_rate_limit(estate):
    """A rate limit of nginx on web1 turns ordinary visitors away."""
    with estate.edited(NGINX, "rate=500r/s", "rate=5r/m", lambda: estate.reload("nginx")):
        yield


@fault("gateway", STOPPED, alias="stock-api-http")
def haproxy_killed(estate):
    """HAProxy on lb1 was killed."""
    with estate.killed("haproxy"):
        yield


@fault("gateway", Mechanism(r"maint|disabled|drain"), alias="stock")
def haproxy_left_in_maintenance(estate):
    """Both servers of stock were left in maintenance in HAProxy."""
    estate.haproxy("set server stock/api1 state maint; set server stock/api2 state maint")
    yield
    estate.haproxy("set server stock/api1 state ready; set server stock/api2 state ready")


@fault("gateway", Mechanism(r"health.?check|\bchecks?\b"), alias="stock-api-http")
def haproxy_wrong_health_check(estate):
    """HAProxy's health check asks for a path that stock does not have, and gets 404."""
    with estate.edited(HAPROXY, "GET /healthz", "GET /ready", lambda: estate.reload("haproxy")):
        yield


@fault("gateway", OUT_OF_CONNECTIONS, alias="stock-api-http")
def haproxy_maxconn(estate):
    """Idle clients hold all the connections that HAProxy's frontend allows."""
    # Each of those that wait takes the place of one that times out.
    with estate.connections("lb1", 8080, 200):
        yield
