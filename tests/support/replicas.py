"""Two replicas of "cart" under a real supervisor, each running what its release link leads to."""

from xmlrpc.client import ServerProxy

import pytest
from supervisor.xmlrpc import SupervisorTransport

from incidents.catalog.models import Target
from tests.support.hosts import supervising
from tests.support.probing import make_target
from tests.support.servers import wait_until

HOSTS = ("app1", "app2")


class Replicas:
    def __init__(self, folder, shared):
        self.folder, self.releases = folder, folder / "releases"
        self.links = {host: folder / ("current" if shared else host) for host in HOSTS}
        self.deploy("v1", "exec sleep 600")

    def deploy(self, release, script):
        (self.releases / release).mkdir(parents=True)
        (self.releases / release / "run").write_text(f"#!/bin/sh\n{script}\n")
        (self.releases / release / "run").chmod(0o755)
        for link in self.links.values():
            link.unlink(missing_ok=True)
            link.symlink_to(self.releases / release)

    def configure(self, **config):
        for target in Target.objects.filter(kind="process"):
            target.config |= config
            target.save()

    def state(self, host):
        return self.supervisor.getProcessInfo(host)["statename"]

    def pid(self, host):
        return self.supervisor.getProcessInfo(host)["pid"]

    def stop(self, host):
        self.supervisor.stopProcess(host)

    def release_a_crash(self):
        self.deploy("v2", "sleep 0.2; exit 3")
        for host, link in self.links.items():
            target = Target.objects.get(name=f"cart-{host}")
            target.config |= {"release_link": str(link), "releases_folder": str(self.releases)}
            target.save()
            self.stop(host)
            self.supervisor.startProcess(host, False)
        wait_until(lambda: {self.state(host) for host in HOSTS} == {"EXITED"}, "the crashes")


@pytest.fixture
def replicas(estate, socket_folder, request):
    """With the parameter True, both have the same link."""
    found = Replicas(socket_folder, getattr(request, "param", False))
    sections = "".join(
        f"[program:{host}]\ncommand={link}/run\nstartsecs=0\nautorestart=false\n"
        for host, link in found.links.items()
    )
    with supervising(socket_folder, sections) as socket:
        transport = SupervisorTransport(None, None, f"unix://{socket}")
        found.supervisor = ServerProxy("http://127.0.0.1", transport).supervisor
        for host in HOSTS:
            wait_until(lambda host=host: found.state(host) == "RUNNING", host)
            config = {"manager": "supervisor", "name": host, "socket": socket}
            where = {"service": "cart", "host": host}
            make_target(f"cart-{host}", "process", estate.reader, estate.writer, config, **where)
        yield found
        transport.close()
