"""What an admin who had followed the manual would have told AIOps about the estate."""

import os
import time

from bench.real.hosts import CALLS, SERVICES, TECHNOLOGIES


def prometheus_alone(estate):
    prometheus = {"name": "prometheus", "kind": "prometheus"}
    return {
        "connections": [prometheus | {"config": {"url": estate.prometheus_url}}],
        "sources": [{"name": "alertmanager", "kind": "alertmanager", "prometheus": "prometheus"}],
    }


class Registry:
    def __init__(self, estate):
        self._estate, self._targets = estate, []
        self._connections = [
            {"name": "local", "kind": "local"},
            {"name": "local-write", "kind": "local", "access": "write"},
        ]

    def configuration(self):
        estate, base = self._estate, prometheus_alone(self._estate)
        services = [
            {
                "name": name,
                "team": "web",
                # Another company's machines are not ours to know.
                "hosts": [] if name == "payments" else hosts,
                "technology": TECHNOLOGIES.get(name, ""),
                "replicas": [self._replica(name, target) for target in estate.jobs.get(name, [])],
                "depends_on": [callee for callee in CALLS.get(name, []) if callee in estate.parts],
            }
            for name, hosts in SERVICES.items()
            if name in estate.parts
        ]
        hosts = [host for service in services for host in service["hosts"]]
        machines = [{"name": h, "kind": "host", "host": h, "connection": "local"} for h in hosts]
        return base | {
            "connections": base["connections"] + self._connections,
            "teams": [{"name": "web"}],
            "hosts": [{"name": host, "aliases": [estate.ip(host)]} for host in hosts],
            "services": services,
            "targets": machines + self._targets,
        }

    @staticmethod
    def _replica(job, target):
        instance = target["labels"]["instance"]
        return {"host": instance.partition(":")[0], "instance": instance, "job": job}

    def process(self, service, program, logs=(), files=(), instance=None, **config):
        estate = self._estate
        host = estate.programs[program]
        config |= {"manager": "supervisor", "name": program, "socket": str(estate.socket)}
        config["log_files"] = [str(log) for log in (*logs, estate.log(program))]
        config["config_files"] = [str(file) for file in files]
        # On a real estate, they would not all have been written minutes before a fault.
        for path in (found for file in files for found in file.parent.glob(file.name)):
            os.utime(path, (time.time() - 86_400,) * 2)
        self._add(
            program, "process", service, host, config, "local", "local-write", instance=instance
        )

    def folder(self, service, host, path):
        config = {"path": str(path), "deletable": ["*.gz", "*.tmp"]}
        self._add(f"data-{host}", "folder", service, host, config, "local", "local-write")

    def haproxy(self, service, host, socket):
        config = {"socket": str(socket)}
        self._add(f"{service}-{host}", "haproxy", service, host, config, "local", "local-write")

    def endpoint(self, name, service, url, path, host=None):
        name, config = f"{name}-http", {"url": url, "timeout": "3s"}
        if url.startswith("https"):
            config["ca_certificate"] = self._estate.authority.pem
        self._connections.append({"name": name, "kind": "http", "config": config})
        self._add(name, "endpoint", service, host, {"path": path}, name)

    def database(self, service, kind, host, port, reader=None, writer=None, **limits):
        """`reader` and `writer` are each a user's name and password."""
        name = f"{service}-{host}"
        for suffix, access, account in ("", "read", reader), ("-write", "write", writer):
            config = {"host": self._estate.ip(host), "port": port}
            config |= {} if kind == "memcached" else {"tls": "none"}
            connection = {"name": name + suffix, "kind": kind, "access": access, "config": config}
            if account:
                config["username"], connection["secrets"] = account[0], {"password": account[1]}
            self._connections.append(connection)
        self._add(name, "database", service, host, limits, name, f"{name}-write")

    def _add(self, name, kind, service, host, config, reader, writer=None, **more):
        target = {"name": name, "kind": kind, "service": service, "host": host, "config": config}
        target |= {"connection": reader, "write_connection": writer, **more}
        self._targets.append({key: value for key, value in target.items() if value})
