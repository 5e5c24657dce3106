"""A real Prometheus for a test."""

from contextlib import contextmanager

import httpx2
import yaml

from aiops.local import programs
from tests.support.servers import free_port, running, system_program, wait_until


@contextmanager
def running_prometheus(folder, jobs=None, rules=(), interval="200ms", flags=(), **config):
    """Yield its URL once it answers.

    `jobs` maps a job's name to its targets, each "host:port" or ("host:port", labels). `rules`
    are rules as in a rule file, and `config` goes to the top level of prometheus.yml.
    """
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "rules.yml").write_text(
        yaml.safe_dump({"groups": [{"name": "test", "rules": list(rules)}]})
    )
    config = {
        "global": {"scrape_interval": interval, "evaluation_interval": interval},
        "rule_files": ["rules.yml"],
        "scrape_configs": _scrape_configs(jobs or {}),
    } | config
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    port = free_port()
    argv = [programs.prometheus(), f"--web.listen-address=127.0.0.1:{port}", *flags]
    url = f"http://127.0.0.1:{port}"
    with running(argv, folder / "prometheus.log", port, cwd=folder):
        wait_until(lambda: httpx2.get(f"{url}/-/ready").is_success, "Prometheus to be ready")
        yield url


@contextmanager
def running_victoria_metrics(folder, jobs, rules):
    """Yield its URL. With `rules`, vmalert has them, and the server passes on its lists."""
    port, alerting = free_port(), free_port()
    url = f"http://127.0.0.1:{port}"
    config = {"global": {"scrape_interval": "200ms"}, "scrape_configs": _scrape_configs(jobs)}
    (folder / "scrape.yml").write_text(yaml.safe_dump(config))
    (folder / "rules.yml").write_text(yaml.safe_dump({"groups": [{"name": "a", "rules": rules}]}))
    server = [
        system_program("victoria-metrics", package="victoria-metrics"),
        f"-httpListenAddr=127.0.0.1:{port}",
        *("-promscrape.config=scrape.yml", "-storageDataPath=data", "-search.latencyOffset=1s"),
        *([f"-vmalert.proxyURL=http://127.0.0.1:{alerting}"] if rules else []),
    ]
    vmalert = [
        system_program("vmalert", package="victoria-metrics"),
        f"-httpListenAddr=127.0.0.1:{alerting}",
        *("-rule=rules.yml", f"-datasource.url={url}", f"-notifier.url={url}"),
        "-evaluationInterval=1s",
    ]
    with (
        running(server, folder / "server.log", port, cwd=folder),
        running(vmalert, folder / "vmalert.log", alerting, cwd=folder),
    ):
        wait_until(lambda: httpx2.get(f"{url}/health").is_success, "VictoriaMetrics")
        yield url


def query(url, expression):
    """The series of an instant query, as Prometheus gives them."""
    reply = httpx2.get(f"{url}/api/v1/query", params={"query": expression}, timeout=30)
    return reply.raise_for_status().json()["data"]["result"]


def _scrape_configs(jobs):
    return [
        {"job_name": job, "static_configs": [_static(target) for target in targets]}
        for job, targets in jobs.items()
    ]


def _static(target):
    address, labels = (target, {}) if isinstance(target, str) else target
    return {"targets": [address], "labels": labels}
