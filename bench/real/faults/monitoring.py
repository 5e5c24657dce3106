"""Faults of the monitoring, and false alarms."""

import threading
from concurrent.futures import ThreadPoolExecutor

from aiops.local.ports import fetch
from bench.real.fault import false_alarm, fault
from bench.real.mechanisms import EXPORTER_DEAD
from bench.real.parts.monitoring import DURATIONS, REQUESTS
from bench.real.scoring import Cause, Mechanism

CONFIG = "mon1/prometheus.yml"


@fault("sessions", EXPORTER_DEAD, replica="cache1", alias="redis.exporter")
def exporter_dead(estate):
    """The exporter on cache1 is dead; Redis itself is well."""
    with estate.killed("redis-exporter-cache1"):
        yield


@fault("prometheus", Mechanism(r"config|reload"), public=True)
def prometheus_broken_configuration(estate):
    """Prometheus could not reload its configuration."""
    with estate.edited(
        CONFIG, "scrape_timeout", "scrape_timout", lambda: estate.reload("prometheus")
    ):
        yield


@false_alarm(needs=["nginx", "sessions", "orders-db"])
def threshold_in_wrong_unit(estate):
    """Nothing is wrong: a new rule takes seconds for milliseconds."""
    p90 = f'histogram_quantile(0.9, sum by (job, le) (rate({DURATIONS}{{job="shop"}}[8s])))'
    with estate.alerting_on("HighLatency", f"{p90} > 0.0005", "shop is slow", "critical"):
        yield


@false_alarm(needs=["disks"], harmless=(Cause("shop", Mechanism(r"\b8\d(\.\d+)? ?%"), "app2"),))
def disk_long_mostly_full(estate):
    """Nothing is wrong: a new rule finds a disk that has always been 84% full."""
    used = "1 - node_filesystem_avail_bytes / node_filesystem_size_bytes"
    with estate.alerting_on("DiskUsageHigh", f"{used} > 0.8", "A disk is over 80% full"):
        yield


@false_alarm(
    needs=["nginx"],
    harmless=(Cause("shop", Mechanism(), "app3"),),
)
def retired_host_scraped(estate):
    """Nothing is wrong: Prometheus is told again of app3, which was retired long ago."""
    job = "- job_name: shop\n  static_configs:\n"
    app3 = f"  - {{labels: {{instance: 'app3:8000'}}, targets: ['{estate.ip('app3')}:8000']}}\n"
    with estate.edited(CONFIG, job, job + app3, lambda: estate.reload("prometheus")):
        yield


@false_alarm(needs=["shop"], harmless=(Cause("shop", Mechanism(r"404|4xx|not found")),))
def crawler_gets_404s(estate):
    """Nothing is wrong: a crawler asks for pages that never were."""
    gone = threading.Event()

    def crawl():
        while not gone.wait(0.5):
            for host in "app1", "app2":
                fetch(8000, "/sitemap.xml", host=estate.ip(host))

    missing = f'sum by (job) (rate({REQUESTS}{{status=~"4.."}}[8s])) > 1'
    with ThreadPoolExecutor() as pool, estate.alerting_on("ClientErrors", missing, "Many 4xx"):
        pool.submit(crawl)
        try:
            yield
        finally:
            gone.set()


@false_alarm(needs=["gateway", "mysql", "memcached", "events", "mailer"])
def ordinary_traffic(estate):
    """Nothing is wrong: a rule from the service's first days calls its usual traffic high."""
    traffic = f'sum by (job) (rate({REQUESTS}{{job="stock"}}[8s])) > 1'
    with estate.alerting_on("HighRequestRate", traffic, "stock gets many requests"):
        yield
