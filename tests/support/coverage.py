"""A scraped site with alerting rules, and a host with supervised programs."""

import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support.exporters import exported_redis, exposing
from tests.support.hosts import supervising
from tests.support.prometheus import query, running_prometheus
from tests.support.servers import free_port, listening, system_program, wait_until

RULES = {
    "RedisDown": "redis_up == 0",
    "RedisMissingMaster": '(count(redis_instance_info{role="master"}) or vector(0)) < 1',
    "ManyOrders": "sum(orders_total) > 1000",
    "KafkaLag": "kafka_consumergroup_lag > 1000 and up == 1",
    "NoSuchJob": 'up{job="billing"} == 0',
    "KafkaGone": 'absent(kafka_brokers{job="kafka"}) > 1',
}


@pytest.fixture(scope="module")
def scraped_site(tmp_path_factory):
    """A Redis on kv3, two services, and a memcached that only its exporter's mark shows."""
    folder = tmp_path_factory.mktemp("site")
    with ExitStack() as stack:
        redis = stack.enter_context(exported_redis(folder))
        metrics = 'orders_total{shop="a",code="200"} 5\norders_total{shop="b",code="500"} 1\n'
        app = stack.enter_context(exposing(metrics)).url.removeprefix("http://")
        marked = stack.enter_context(exposing("memcached_up 1\n")).url.removeprefix("http://")
        jobs = {
            "sessions": [(redis.target, {"instance": "kv3:9121", "squad": "data"})],
            "shop": [(app, {"instance": "app1:8000", "squad": "Web"})],
            "reports": [(app, {"instance": "app2:8000"})],
            "fragments": [(marked, {"instance": "memo1:9150"})],
        }
        rules = [{"alert": name, "expr": text} for name, text in RULES.items()]
        url = stack.enter_context(running_prometheus(folder / "prometheus", jobs, rules))
        wait_until(lambda: len(query(url, "up == 1")) == len(jobs), "the first scrapes")
        yield SimpleNamespace(url=url, redis=redis)


@pytest.fixture(scope="module")
def supervised():
    """A real supervisord with a Redis that has a log file, and a program that only sleeps."""
    folder, port = Path(tempfile.mkdtemp()), free_port()
    (folder / "redis.conf").write_text(f'bind 127.0.0.1\nport {port}\nsave ""\ndir {folder}\n')
    (folder / "batch.ini").write_text(f"cache = redis://user:1234@kv3:{port}\n# old = kv3:11211\n")
    batch = f"sh -c 'exec 3>>{folder}/batch.log; sleep 600; true' {folder}/batch.ini"
    server = system_program("redis-server", package="redis-server")
    programs = (
        f"[program:kv]\ncommand={server} {folder}/redis.conf\nstartsecs=0\n"
        f"[program:batch]\ncommand={batch}\nstopasgroup=true\nstartsecs=0\n"
    )
    with supervising(folder, programs) as socket:
        wait_until(lambda: listening(port) and (folder / "batch.log").exists(), "both programs")
        yield SimpleNamespace(socket=socket, port=port, folder=folder)
    shutil.rmtree(folder)
