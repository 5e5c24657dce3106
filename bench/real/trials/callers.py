"""Faults of a caller or a setting that look like a server's. They were not played blind."""

from bench.real.fault import fault
from bench.real.scoring import Mechanism


@fault("gateway", Mechanism(r"port|address|config"), needs=["stock"], prometheus=False)
def haproxy_wrong_port(estate):
    """HAProxy on lb1 is configured with a wrong port for stock on api1."""
    right, wrong = (f"server api1 {estate.at('api1', port)}" for port in (8000, 8001))
    with estate.edited("lb1/haproxy.cfg", right, wrong, lambda: estate.reload("haproxy")):
        yield


@fault("nginx", Mechanism(r"time.?out", r"short|low"), needs=["orders-db"], prometheus=False)
def nginx_timeout_too_short(estate):
    """nginx on web1 gives shop a timeout of one millisecond."""
    change = "proxy_read_timeout 5s", "proxy_read_timeout 1ms"
    with estate.edited("web1/nginx.conf", *change, lambda: estate.reload("nginx")):
        yield
