"""Prometheus, Alertmanager and the blackbox exporter."""

import yaml

from bench.real.parts.machines import own_file_systems

REQUESTS, DURATIONS = "flask_http_request_total", "flask_http_request_duration_seconds_bucket"

# What any site writes for itself, with windows of seconds in place of minutes.
GENERIC = {
    "HighErrorRate": (
        f'sum by (job) (rate({REQUESTS}{{status=~"5.."}}[8s]))'
        f" / sum by (job) (rate({REQUESTS}[8s])) > 0.1",
        "1s",
        "Over 10% of requests to {{ $labels.job }} fail",
    ),
    "SlowRequests": (
        f"histogram_quantile(0.9, sum by (job, le) (rate({DURATIONS}[8s]))) > 1",
        "2s",
        "Requests to {{ $labels.job }} are slow",
    ),
    "TargetDown": ("up == 0", "4s", "{{ $labels.instance }} cannot be scraped"),
    "ProbeFailed": ("probe_success == 0", "4s", "The probe of {{ $labels.instance }} fails"),
    "DiskAlmostFull": (
        "node_filesystem_avail_bytes / node_filesystem_size_bytes < 0.05",
        "2s",
        "A disk of {{ $labels.instance }} is almost full",
    ),
    "HighMemoryUse": (
        'process_resident_memory_bytes{job=~"shop|stock"} > 200e6',
        "1s",
        "{{ $labels.instance }} uses much memory",
    ),
    "QueueBacklog": ("rabbitmq_queue_messages > 10", "1s", "Messages wait in {{ $labels.queue }}"),
}

# Public rules that a site like this one routes to nobody.
MUTED = "|".join(
    [
        # They fire while all is well: the estate is small, and has one broker.
        ".*DeadManSwitch",
        ".*NotEnoughConnections",
        "RabbitmqNode(Down|NotDistributed)",
        "RedisMissingMaster",
        "ContainerAbsent",
        # They speak of the real machine, which the estate shares with whatever else runs there.
        "Host(Cpu|HighCpu|Memory|OutOfMemory|Context|Oom|Swap).*",
        # They fire for a moment whenever Prometheus reloads.
        "Prometheus(NotConnectedToAlertmanager|TargetEmpty)",
        # They echo a fault minutes after it has been mended.
        "PostgresqlConfigurationChanged",
        "Host.*MayFillIn24Hours",
    ]
)


def rule(name, expression, lasting, summary, severity="critical"):
    texts = {"labels": {"severity": severity}, "annotations": {"summary": summary}}
    return {"alert": name, "expr": expression, "for": lasting, **texts}


def rule_file(group, rules):
    return yaml.safe_dump({"groups": [{"name": group, "interval": "1s", "rules": rules}]})


def blackbox(estate):
    ipv4 = {"preferred_ip_protocol": "ip4"}
    http = ipv4 | {"tls_config": {"ca_file": str(estate.root / "ca.pem")}}
    modules = {"http": {"prober": "http", "http": http}, "tcp": {"prober": "tcp", "tcp": ipv4}}
    config = estate.write("mon1/blackbox.yml", yaml.safe_dump({"modules": modules}))
    options = [f"--config.file={config}", "--timeout-offset=0.5"]
    estate.exporter("blackbox", "blackbox-exporter", "mon1", 9115, *options)


def alertmanager(estate):
    hooks = [{"url": estate.webhook}] if estate.webhook else []
    route = {
        "receiver": "on-call",
        "group_by": ["alertname", "job"],
        "group_wait": "0s",
        "group_interval": "1s",
        "repeat_interval": "3s",
        "routes": [{"receiver": "nobody", "matchers": [f'alertname=~"{MUTED}"']}],
    }
    receivers = [{"name": "on-call", "webhook_configs": hooks}, {"name": "nobody"}]
    text = yaml.safe_dump({"route": route, "receivers": receivers})
    argv = [
        "prometheus-alertmanager",
        f"--config.file={estate.write('mon1/alertmanager.yml', text)}",
        f"--storage.path={estate.folder('mon1/alertmanager')}",
        f"--web.listen-address={estate.at('mon1', 9093)}",
        f"--web.external-url=http://{estate.at('mon1', 9093)}",
        "--cluster.listen-address=",
    ]
    estate.program("alertmanager", "mon1", argv, port=9093)
    estate.scrape("alertmanager", "mon1", 9093)


def prometheus(estate):
    estate.scrape("prometheus", "mon1", 9090)
    generic = [rule(name, *parts) for name, parts in GENERIC.items()]
    estate.write("mon1/rules/site.yml", rule_file("site", generic))
    public = sorted(estate.rules.glob("*.yml")) if estate.rules else []
    jobs = [{"job_name": job, "static_configs": targets} for job, targets in estate.jobs.items()]
    for job in jobs:
        if job["job_name"] == "node":
            job["metric_relabel_configs"] = own_file_systems(estate)
        if job["job_name"] == "blackbox":
            job["metrics_path"] = "/probe"
    notified = [{"static_configs": [{"targets": [estate.at("mon1", 9093)]}]}]
    config = {
        "global": {"scrape_interval": "2s", "scrape_timeout": "2s", "evaluation_interval": "4s"},
        "rule_files": [str(estate.root / "mon1/rules/*.yml"), *map(str, public)],
        "alerting": {"alertmanagers": notified},
        "scrape_configs": jobs,
    }
    argv = [
        "prometheus",
        f"--config.file={estate.write('mon1/prometheus.yml', yaml.safe_dump(config))}",
        f"--storage.tsdb.path={estate.folder('mon1/prometheus')}",
        "--storage.tsdb.retention.size=512MB",
        f"--web.listen-address={estate.at('mon1', 9090)}",
        f"--web.external-url={estate.prometheus_url}",
        "--rules.alert.resend-delay=5s",
    ]
    estate.program("prometheus", "mon1", argv, port=9090)
    estate.registry.process("prometheus", "prometheus", files=[estate.root / "mon1/prometheus.yml"])
