"""An admin who accepts what AIOps suggests, and types nothing but logins and the site's CA.

The estate's hosts are one machine with no DNS, so three things stand in for real hosts: each name
comes with its address, one sshd listens on all of them, and each host has a socket that shows
only its own programs of the one supervisord.
"""

import getpass
import os
import socket
import subprocess
import sys
import threading
import xmlrpc.client
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingUnixStreamServer

from bench.real.parts.stores import READER
from bench.real.site import ENDS_WITH_US, installed, wait_for

SSH_PORT = 2222
# Another company's machine.
NOT_OURS = {"pay1"}
# The estate's Redis has no accounts, and none of its servers has TLS.
LOGINS = {
    "postgresql": {"config": {"tls": "none"}, "secrets": {"password": READER[1]}},
    "mysql": {"config": {"tls": "none"}, "secrets": {"password": READER[1]}},
    "redis": {"config": {"tls": "none", "username": ""}},
}


def accept_suggestions(estate, installation):
    ask, hosts = installation.as_admin(), sorted(set(estate.programs.values()) - NOT_OURS)
    host_key, private_key = _start_sshd(estate, hosts)
    for host in hosts:
        login = {"username": getpass.getuser(), "private_key": private_key, "port": SSH_PORT}
        where = {
            "hosts": [f"{host} {estate.ip(host)}"],
            "host_keys": f"{estate.ip(host)} {host_key}",
            "config": {"python": sys.executable},
            "managers": [f"supervisor:{_own_supervisor(estate, host)}"],
        }
        ask("coverage/hosts", login | where)

    def searches():
        rows = ask("coverage/hosts?page_size=1000")["results"]
        return all(row["finished_at"] for row in rows) and rows

    for row in wait_for(searches, "the hosts to be searched", seconds=300):
        if row["problems"]:
            raise RuntimeError(f"The search of {row['host']} failed: {row['problems']}")
    found = ask("coverage/suggestions?page_size=1000")["results"]
    ticked = [row["id"] for row in found if row["recommended"]]
    made, accounts = ask("coverage/suggestions", {"ids": ticked})["targets"], 0
    for row in ask("coverage")["services"]:
        for step in (it for it in row["steps"] if it["kind"] == "read_account"):
            login = LOGINS.get(row["service"]["technology"], {})
            ask(f"coverage/services/{step['service']}/accounts", {"host": step["host"], **login})
            accounts += 1
        for step in (it for it in row["steps"] if it["kind"] == "add_endpoint"):
            trusted = {"url": step["url"], "ca_certificate": estate.authority.pem}
            ask(f"coverage/services/{step['service']}/endpoints", trusted)
    print(
        f"Accepted {len(made)} of {len(found)} targets, and {accounts} accounts.", file=sys.stderr
    )


def _start_sshd(estate, hosts):
    folder = estate.folder("ssh")
    for name in "host", "user":
        estate.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / name)
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)
    config = estate.write(
        "ssh/config",
        "".join(f"ListenAddress {estate.ip(host)}:{SSH_PORT}\n" for host in hosts)
        + f"HostKey {folder}/host\nAuthorizedKeysFile {folder}/user.pub\nPidFile none\n"
        "StrictModes no\nPasswordAuthentication no\nMaxStartups 200\nLogLevel ERROR\n",
    )
    server = subprocess.Popen([*ENDS_WITH_US, installed("sshd"), "-D", "-f", config])
    estate.cleanup.callback(server.wait)
    estate.cleanup.callback(server.terminate)

    def listens():
        with socket.socket() as client:
            return client.connect_ex((estate.ip(hosts[0]), SSH_PORT)) == 0

    wait_for(listens, "sshd")
    return (folder / "host.pub").read_text(), (folder / "user").read_text()


def _own_supervisor(estate, host):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            arguments, method = xmlrpc.client.loads(
                self.rfile.read(int(self.headers["Content-Length"]))
            )
            answer = getattr(estate.supervisor, method.removeprefix("supervisor."))(*arguments)
            if method.endswith("getAllProcessInfo"):
                answer = [it for it in answer if estate.programs[it["name"]] == host]
            self.send_response_only(200)
            self.end_headers()
            self.wfile.write(xmlrpc.client.dumps((answer,), methodresponse=True).encode())

    path = estate.root / host / "supervisor.sock"
    server = estate.cleanup.enter_context(ThreadingUnixStreamServer(str(path), Handler))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    estate.cleanup.callback(server.shutdown)
    return path
