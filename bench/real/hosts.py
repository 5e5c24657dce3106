"""The estate's hosts and services, and the parts that can be started."""

# The last byte of each host's address.
HOSTS = {
    "mon1": 2,
    "web1": 10,
    "app1": 11,
    "app2": 12,
    # Never started: a host that has been taken out of service.
    "app3": 13,
    "cache1": 21,
    "cache2": 22,
    "db1": 31,
    "db2": 32,
    "pay1": 40,
    "lb1": 50,
    "api1": 51,
    "api2": 52,
    "memo1": 61,
    "mq1": 71,
    "worker1": 81,
}

# A service's name is also its Prometheus job. The first host leads, where one does.
SERVICES = {
    "nginx": ["web1"],
    "shop": ["app1", "app2"],
    "sessions": ["cache1", "cache2"],
    "orders-db": ["db1"],
    "payments": ["pay1"],
    "gateway": ["lb1"],
    "stock": ["api1", "api2"],
    "mysql": ["db2"],
    "memcached": ["memo1"],
    "events": ["mq1"],
    "mailer": ["worker1"],
    "prometheus": ["mon1"],
}

CALLS = {
    "nginx": ["shop"],
    "shop": ["sessions", "orders-db", "payments"],
    "gateway": ["stock"],
    "stock": ["mysql", "memcached", "events"],
    "mailer": ["events"],
}

TECHNOLOGIES = {
    "nginx": "nginx",
    "sessions": "redis",
    "orders-db": "postgresql",
    "gateway": "haproxy",
    "mysql": "mysql",
    "memcached": "memcached",
    "events": "rabbitmq",
    "prometheus": "prometheus",
}

# What else a diagnosis may call a service.
ALSO_CALLED = TECHNOLOGIES | {"orders-db": "postgres(ql)?", "mysql": "mariadb"}

# Each part, with the parts that it cannot do without.
PARTS = {
    "shop": [],
    "nginx": ["shop"],
    "sessions": ["shop"],
    "orders-db": ["shop"],
    "payments": ["shop"],
    "stock": [],
    "gateway": ["stock"],
    "mysql": ["stock"],
    "memcached": ["stock"],
    "events": ["stock"],
    "mailer": ["stock", "events"],
    # Node and process exporters.
    "hosts": ["shop"],
    # File systems of their own for /data on app1, app2 and db1. Mounting takes root.
    "disks": ["shop", "hosts"],
    "prometheus": [],
}


def with_prerequisites(parts):
    if unknown := set(parts) - set(PARTS):
        raise ValueError(f"No part is called {min(unknown)}. There are: {', '.join(PARTS)}.")
    return {"prometheus", *parts, *(needed for part in parts for needed in PARTS[part])}
