'''How a fault is declared. To add some, write a file like this and pass it as `--faults FILE`.

    from bench.real.fault import fault
    from bench.real.scoring import Mechanism

    @fault("sessions", Mechanism("paus"), prometheus=False)
    def redis_writes_paused(estate):
        """A client has paused all writes to Redis on cache1."""
        estate.redis().client_pause(600_000, all=False)
        yield
        estate.redis().client_unpause()

The function breaks, yields and mends. Its docstring is the truth, worded as a right summary.

The services, each with its hosts and its programs. The app sources are in `apps/`.

    nginx      web1            nginx                      TLS on 8443, before shop
    shop       app1, app2      shop-app1, shop-app2       Flask; uses the next three, and data/
    sessions   cache1, cache2  redis-cache1, redis-cache2 Redis and its replica
    orders-db  db1             postgres                   tables products, orders (on data/)
    payments   pay1            payments                   another company's HTTP service
    gateway    lb1             haproxy                    port 8080, before stock
    stock      api1, api2      stock-api1, stock-api2     Flask; uses the next three
    mysql      db2             mariadb                    table items
    memcached  memo1           memcached                  watched only by a TCP probe
    events     mq1             rabbitmq                   queue reservations
    mailer     worker1         mailer                     consumes that queue
    prometheus mon1            prometheus, alertmanager   exporters are as redis-exporter-cache1

Each is also a part. Two more parts are `hosts` (node and process exporters) and `disks` (a small
file system at app1/data, app2/data and db1/data). Paths are relative to `estate.root`:
web1/nginx.conf, web1/shop.pem, app1/shop.json, api1/stock.json, cache1/redis.conf, db1/postgres/,
db2/my.cnf, lb1/haproxy.cfg, pay1/behaviour.json, mon1/prometheus.yml, HOST/log/PROGRAM.log.

What `estate` offers, besides `ip(host)`, `at(host, port)` and `write(path, text)`:

    programs   start, stop, restart, reload, signal, pid, log, roll(service, host)
    clients    redis(host), postgres(user), mariadb(user), haproxy(command), rabbitmqctl(*words)
    disks      disk(path), fill(path)
    TLS        authority.issue(name, address, days)
    `with`, mended at the end of the block:
               stopped(program), killed(program), frozen(program), edited(path, old, new, then),
               released(service, old, new, hosts), connections(host, port, number),
               alerting_on(name, expression, summary)

A fault must raise an alert: one of `parts.monitoring.GENERIC`, or a public one with a short `for`.
'''

import inspect
from collections.abc import Callable
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from bench.real import scoring
from bench.real.hosts import with_prerequisites
from bench.real.scoring import Cause


@dataclass(frozen=True)
class Fault:
    name: str
    truth: str
    play: Callable
    # None in a false alarm.
    causes: tuple[Cause, ...]
    parts: frozenset[str]
    # Whether the series in Prometheus show both component and mechanism.
    prometheus: bool = True
    # Whether only a public rule alerts on it.
    public: bool = False
    # What is also true, and so is not wrong to confirm.
    harmless: tuple[Cause, ...] = ()

    def break_(self, estate):
        if missing := self.parts - estate.parts:
            raise ValueError(f"{self.name} needs the parts {', '.join(sorted(missing))}.")
        if self.name in estate.broken:
            raise ValueError(f"{self.name} has not been mended yet.")
        mending = ExitStack()
        mending.enter_context(self.play(estate))
        estate.broken[self.name] = mending

    def mend(self, estate):
        if self.name not in estate.broken:
            raise ValueError(f"{self.name} is not being played.")
        estate.broken.pop(self.name).close()

    def score(self, *diagnoses):
        """Takes each incident's `diagnosis` as the API gives it: a dict, or None."""
        return scoring.score(diagnoses, self.causes, self.harmless)


def _declaring(causes, needs, **fields):
    def declare(function):
        name, truth = function.__name__.replace("_", "-"), inspect.getdoc(function) or ""
        parts = frozenset(with_prerequisites([*(cause.component for cause in causes), *needs]))
        return Fault(name, truth, contextmanager(function), tuple(causes), parts, **fields)

    return declare


def fault(component, mechanism, *, replica=None, alias=None, needs=(), **fields):
    """`needs` are the parts that it takes besides the component; for the rest see `Fault`."""
    return _declaring([Cause(component, mechanism, replica, alias)], needs, **fields)


def false_alarm(*, needs=(), **fields):
    return _declaring([], needs, **fields)


def together(first, second):
    @contextmanager
    def play(estate):
        with first.play(estate), second.play(estate):
            yield

    return Fault(
        f"{first.name}+{second.name}",
        f"{first.truth} {second.truth}",
        play,
        first.causes + second.causes,
        first.parts | second.parts,
        first.prometheus and second.prometheus,
        first.public or second.public,
        first.harmless + second.harmless,
    )
