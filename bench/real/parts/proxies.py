"""nginx before the shop, and HAProxy before the stock service."""

from bench.real.site import UNPRIVILEGED, installed

NGINX = """\
daemon off;
worker_processes 1;
pid {home}/nginx.pid;
error_log {home}/log/error.log;
events {{
    worker_connections 256;
}}
http {{
    access_log {home}/log/access.log;
    client_body_temp_path {home}/tmp/body;
    proxy_temp_path {home}/tmp/proxy;
    fastcgi_temp_path {home}/tmp/fastcgi;
    uwsgi_temp_path {home}/tmp/uwsgi;
    scgi_temp_path {home}/tmp/scgi;
    limit_req_zone $binary_remote_addr zone=visitors:1m rate=500r/s;
    upstream shop {{
        server {app1} fail_timeout=2s;
        server {app2} fail_timeout=2s;
    }}
    server {{
        listen {public} ssl;
        server_name shop.example.com;
        ssl_certificate {home}/shop.pem;
        ssl_certificate_key {home}/shop.pem;
        location / {{
            limit_req zone=visitors burst=20 nodelay;
            proxy_pass http://shop;
            proxy_connect_timeout 1s;
            proxy_read_timeout 5s;
        }}
    }}
    server {{
        listen {status};
        access_log off;
        location /stub_status {{
            stub_status;
        }}
    }}
}}
"""

HAPROXY = """\
global
    log stdout format iso local0
    maxconn 400
    nbthread 1
    hard-stop-after 3s
    stats socket {home}/admin.sock mode 600 level admin
defaults
    mode http
    log global
    option httplog
    option dontlognull
    option redispatch
    timeout connect 1s
    timeout client 60s
    timeout server 6s
    timeout queue 2s
frontend api
    bind {public}
    maxconn 100
    default_backend stock
backend stock
    balance roundrobin
    option httpchk GET /healthz
    timeout check 2s
    default-server check inter 1s fall 3 rise 1
    server api1 {api1}
    server api2 {api2}
frontend stats
    bind {stats}
    no log
    http-request use-service prometheus-exporter if {{ path /metrics }}
    stats enable
    stats uri /stats
"""


def nginx(estate):
    home, public, status = estate.folder("web1"), estate.at("web1", 8443), estate.at("web1", 8080)
    estate.folder("web1/tmp", UNPRIVILEGED)
    estate.write("web1/shop.pem", estate.authority.issue("shop.example.com", estate.ip("web1")))
    replicas = {host: estate.at(host, 8000) for host in ("app1", "app2")}
    text = NGINX.format(home=home, public=public, status=status, **replicas)
    config = estate.write("web1/nginx.conf", text)
    argv = ["nginx", "-e", home / "log/error.log", "-c", config]
    estate.program("nginx", "web1", argv, port=8080)
    scraped = f"-nginx.scrape-uri=http://{status}/stub_status"
    estate.exporter("nginx", "nginx", "web1", 9113, scraped, "-nginx.timeout=1s")
    estate.entrances["shop"] = [f"https://{public}"]
    estate.probe("http", f"https://{public}/healthz")
    test = [installed("nginx"), "-t", "-e", "stderr", "-c", str(config)]
    logs = [home / "log/error.log", home / "log/access.log"]
    estate.registry.process(
        "nginx", "nginx", logs, [config, home / "shop.pem"], config_test=test, reload_signal="HUP"
    )
    estate.registry.endpoint("storefront", "nginx", f"https://{public}", "/healthz", host="web1")


def haproxy(estate):
    home, public, stats = estate.folder("lb1"), estate.at("lb1", 8080), estate.at("lb1", 8404)
    replicas = {host: estate.at(host, 8000) for host in ("api1", "api2")}
    text = HAPROXY.format(home=home, public=public, stats=stats, **replicas)
    config = estate.write("lb1/haproxy.cfg", text)
    estate.program("haproxy", "lb1", ["haproxy", "-W", "-db", "-f", config], port=8404)
    estate.scrape("gateway", "lb1", 8404)
    estate.entrances["stock"] = [f"http://{public}"]
    estate.probe("http", f"http://{public}/healthz")
    test = [installed("haproxy"), "-c", "-f", str(config)]
    estate.registry.process(
        "gateway", "haproxy", files=[config], config_test=test, reload_signal="USR2"
    )
    estate.registry.haproxy("gateway", "lb1", home / "admin.sock")
    estate.registry.endpoint("stock-api", "gateway", f"http://{public}", "/healthz", host="lb1")
